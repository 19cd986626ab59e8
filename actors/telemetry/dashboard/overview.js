// The top of the page: its header, the diagnosis and the job's headline figures.
import {element} from './dom.js';
import {asCount, asNumber, asPercent, asSeconds, asWords, counted, noValue} from './format.js';
import {metricNames, setsOf, sum} from './figures.js';
import {badge, meter} from './parts.js';

const statusTones = {running: 'good', finished: 'good', recovering: 'warning', failed: 'bad'};
const findingTones = {silent_node: 'bad', missing_node: 'bad', stall: 'bad', progress: 'good'};

export function header(view) {
  const {job, run, served_by: node} = view.status;
  const source = view.isLive ? `${view.problem ? 'Last heard' : 'Live'} from ${node}` : 'Report';
  return [
    element('h1', {}, 'Troupe'),
    view.problem ? badge('no answer', 'bad') : job && badge(job.status, statusTones[job.status]),
    element('span.run', {}, run && `run ${run}`),
    element('span.source', {}, source),
  ];
}

export function diagnosis(view) {
  const {job, diagnosis: findings} = view.status;
  const hasFailed = job && job.status === 'failed';
  const line = (kind, tone, text) => element('li.finding', {class: tone},
    element('span.kind', {}, asWords(kind)), element('span.text', {}, text));
  const isErrorUntold = job && job.error && !findings.some(each => each.text.includes(job.error));
  return element('ul', {},
    Boolean(isErrorUntold) && line('error', 'bad', job.error),
    findings.map(({kind, text}) =>
      line(kind, hasFailed ? 'bad' : findingTones[kind] || 'warning', text)));
}

function tile(title, value, ...details) {
  return element('div.tile', {key: title}, element('dt', {}, title),
    element('dd.value', {}, value), details.map(detail => element('dd.detail', {}, detail)));
}

function stepTile(job) {
  const share = job.step / job.total_steps;
  return tile('Step', asCount(job.step),
    `${job.total_steps ? `of ${asCount(job.total_steps)}, ` : ''}epoch ${asCount(job.epoch)}`,
    meter(share, 'train'));
}

// A tile for the loss and for each metric, led by the set that tells most about the model.
function metricTiles(job) {
  const sets = setsOf(job).filter(set => job.metrics[set]).reverse();
  return metricNames(sets.map(set => job.metrics[set])).map(name => {
    const [first, ...others] = sets.filter(set => name in job.metrics[set]);
    return tile(`${first} ${asWords(name)}`, asNumber(job.metrics[first][name]),
      others.map(set => `${set} ${asNumber(job.metrics[set][name])}`).join(', '));
  });
}

function stepTimeTile(job) {
  const parts = job.step_seconds;
  if (!parts)
    return tile('Time a step', noValue);
  const total = sum(Object.values(parts));
  return tile('Time a step', asSeconds(total), `${asPercent(parts.compute / total)} compute, ` +
                                               `staleness ${asCount(job.staleness_steps)}`);
}

function checkpointTile(view, {checkpoint, recoveries}) {
  const history = `${asCount(recoveries)} ${recoveries === 1 ? 'recovery' : 'recoveries'}`;
  if (!checkpoint)
    return tile('Checkpoint', 'none', history);
  const step = `step ${asCount(checkpoint.step)}`;
  if (!view.isLive)
    return tile('Checkpoint', step, history);
  return tile('Checkpoint', `${asSeconds(Math.round(checkpoint.age_seconds))} ago`,
    `${step}, ${history}`);
}

export function headline(view) {
  const {job} = view.status;
  if (!job) {
    return element('p.placeholder', {},
      'This is one node\'s view. In a training job, the Tracker\'s node has the curves and all ' +
      'the actors.');
  }
  return element('dl.tiles', {},
    stepTile(job),
    metricTiles(job),
    tile('Samples/s', asCount(job.samples_per_second),
      `${counted(job.samples, 'sample')} in ${asSeconds(job.train_seconds)}`),
    stepTimeTile(job),
    checkpointTile(view, job));
}
