// A chart for the loss, for each metric, and for throughput.
import {lineChart} from './chart.js';
import {element} from './dom.js';
import {metricNames, setsOf} from './figures.js';
import {asWords} from './format.js';
import {card, cardInset, gap, legend, placeholder, toggled} from './parts.js';

const leastChartWidth = 320;

// A set that was measured only at the end has no curve, and shows as one point there.
function pointsOf(job, set) {
  const points = job.curves[set] || [];
  return points.length > 0 || !job.metrics[set] ? points : [{...job.metrics[set], step: job.step}];
}

function seriesOf(job, set, name) {
  const points = pointsOf(job, set).filter(point => name in point);
  return {set, points: points.map(point => ({step: point.step, value: point[name]}))};
}

function chartsOf(job, choices) {
  const points = setsOf(job).flatMap(set => pointsOf(job, set));
  const lastStep = Math.max(0, ...points.map(point => point.step));
  const learning = metricNames(points).map(name => ({
    name: asWords(name),
    series: setsOf(job).map(set => seriesOf(job, set, name)),
    isLogarithmic: choices.logarithmic.has(asWords(name)),
  }));
  const throughput = {
    name: 'samples/s',
    series: [{...seriesOf(job, 'train', 'samples_per_second'), set: 'throughput'}],
    startsAtZero: true,
  };
  return [...learning, throughput]
    .map(chart => ({...chart, lastStep, series: chart.series.filter(each => each.points.length)}))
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
