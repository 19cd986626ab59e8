// Reads the JSON of /status. The sections take a `view`: that JSON as `status`, whether the page
// `isReport`, whether the node `isLive` or has ended, the user's `choices`, and `choose`, which
// changes some of those and draws again.
import {asBytes} from './format.js';

export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

// A figure that is absent is 0, one with labels is their sum, and one that is unknown is null.
export function valueOf(figures, name) {
  const figure = figures[name];
  if (figure === undefined)
    return 0;
  const parts = figure !== null && typeof figure === 'object' ? Object.values(figure) : [figure];
  return parts.includes(null) ? null : sum(parts);
}

export function byLabel(figures, name) {
  return new Map(Object.entries(figures[name] || {}));
}

// What the counters of an actor, link or node come to: rates while live, and then totals.
export function flowOf(view, owner) {
  return view.isLive ? owner.rates : owner.figures;
}

export function asByteFlow(view, bytes) {
  return asBytes(bytes) + (view.isLive && Number.isFinite(bytes) ? '/s' : '');
}

export function isNodeBlamed(view, node) {
  return view.status.diagnosis.some(finding => isFault(finding) && finding.node === node.name);
}

export function isActorBlamed(view, actor) {
  return view.status.diagnosis.some(finding => isFault(finding) && finding.actor === actor.name);
}

function isFault(finding) {
  return finding.kind !== 'progress';
}

// What an actor on a silent node was last doing says nothing about the present.
export function stateOf(view, actor) {
  const isSilent = view.status.nodes.some(({name, state}) =>
    name === actor.node && state === 'silent');
  return isSilent ? 'silent' : actor.state;
}

export function stateTone(state) {
  return ['waiting', 'idle', 'silent'].includes(state) ? 'waiting' : 'good';
}

export function setsOf(job) {
  return ['train', 'validation', 'test'].filter(set => job.curves[set] || job.metrics[set]);
}

// The loss and the metrics that any of these points has, the most telling first.
export function metricNames(job, points) {
  const others = ['step', 'epoch', 'rows', 'samples', 'train_seconds', 'samples_per_second'];
  const repeatsLoss = name => job.loss_aliases.includes(name.split('.').pop());
  const names = [...new Set(points.flatMap(Object.keys))]
    .filter(name => !others.includes(name) && !repeatsLoss(name));
  const leading = ['loss', 'accuracy', 'auc'].filter(name => names.includes(name));
  return [...new Set([...leading, ...names])];
}

// Names sort as people count, so `worker 9` precedes `worker 10`. Null precedes every number.
export function compareValues(one, other) {
  if (typeof one === 'string' && typeof other === 'string')
    return naturalOrder.compare(one, other);
  const [first, second] = [one, other].map(value => (Number.isFinite(value) ? value : -1));
  return first - second;
}

const naturalOrder = new Intl.Collator('en', {numeric: true});
