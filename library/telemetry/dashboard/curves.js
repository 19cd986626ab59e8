// A chart for the loss, for each metric, and for throughput.
import {lineChart} from './chart.js';
import {element} from './dom.js';
import {metricNames, setsOf} from './figures.js';
import {asMetricTitle} from './format.js';
import {card, cardInset, gap, legend, placeholder, toggled} from './parts.js';

const leastChartWidth = 320;

function pointsOf(job, set) {
  return job.curves[set] || [];
}

// The steps at which something happened to the job.
function eventsOf(job) {
  const recovered = job.recovery_log.map(each => ({kind: 'recovery', step: each.to_step}));
  return job.best_step === null ? recovered : [...recovered, {kind: 'kept', step: job.best_step}];
}

function seriesOf(job, set, name) {
  const points = pointsOf(job, set).filter(point => name in point);
  return {set, points: points.map(point => ({step: point.step, value: point[name]}))};
}

function chartsOf(job, choices) {
  const points = setsOf(job).flatMap(set => pointsOf(job, set));
  const lastStep = Math.max(0, ...points.map(point => point.step));
  const learning = metricNames(job, points).map(name => ({
    name: asMetricTitle(name),
    series: setsOf(job).map(set => seriesOf(job, set, name)),
    isLogarithmic: choices.logarithmic.has(asMetricTitle(name)),
  }));
  const throughput = {
    name: 'samples/s',
    series: [{...seriesOf(job, 'train', 'samples_per_second'), set: 'throughput'}],
    startsAtZero: true,
  };
  return [...learning, throughput]
    .map(chart => ({...chart, lastStep, events: eventsOf(job),
                    series: chart.series.filter(each => each.points.length)}))
    .filter(chart => chart.series.length > 0);
}

function scaleToggle(view, {name, isLogarithmic}) {
  return element('button.toggle', {
    'aria-pressed': String(isLogarithmic), 'aria-label': `log scale for ${name}`,
    onclick: () => view.choose({logarithmic: toggled(view.choices.logarithmic, name)}, ['curves']),
  }, 'log');
}

export function curves(view, width) {
  const {job} = view.status;
  if (!job)
    return null;
  const charts = chartsOf(job, view.choices);
  if (charts.length === 0)
    return card('Curves', null, placeholder('No step has been reported.'));
  // Rows are filled evenly: four charts make two rows of two, rather than three and one.
  const rows = Math.ceil(charts.length / Math.max(Math.floor(width / leastChartWidth), 1));
  const columns = Math.ceil(charts.length / rows);
  const chartWidth = Math.floor((width + gap) / columns) - gap - cardInset;
  return element('div.charts', {style: `--columns:${columns}`}, charts.map(chart =>
    card(chart.name,
      [legend(chart.series.map(({set}) => [set, set])),
       !chart.startsAtZero && scaleToggle(view, chart)],
      lineChart(view, chart, chartWidth))));
}
