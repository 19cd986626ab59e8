// One line chart over steps. A chart has a `name`, `series` and `events`. A series has a `set` and
// `points`, each with a `step` and a `value`. An event has a `kind` and a `step`.
import {element} from './dom.js';
import {asCount, asNumber, asShort} from './format.js';
import {linearScale, logarithmicScale, stepScale} from './scale.js';

const chartHeight = 200;
const margin = {left: 50, right: 14, top: 8, bottom: 36};
const mostDots = 24;

// Where values fall in a chart of this width, or null if none can be shown.
function plotOf(chart, width) {
  const shows = ({value}) => Number.isFinite(value) && (!chart.isLogarithmic || value > 0);
  const values = chart.series.flatMap(series => series.points).filter(shows)
    .map(point => point.value);
  if (values.length === 0)
    return null;
  const least = chart.startsAtZero ? 0 : Math.min(...values);
  const rise = (chart.isLogarithmic ? logarithmicScale : linearScale)(least, Math.max(...values));
  const [right, bottom] = [width - margin.right, chartHeight - margin.bottom];
  const run = stepScale(chart.lastStep, Math.max(width / 80, 2));
  return {
    shows, run, rise, right, bottom,
    x: step => Number((margin.left + run.place(step) * (right - margin.left)).toFixed(1)),
    y: value => Number((bottom - rise.place(value) * (bottom - margin.top)).toFixed(1)),
    stepAt: x => (x - margin.left) / (right - margin.left) * run.end,
  };
}

function axes({x, y, run, rise, right, bottom}) {
  return element('g.axes', {},
    rise.ticks.map(tick => [
      element('line', {x1: margin.left, x2: right, y1: y(tick), y2: y(tick)}),
      element('text', {x: margin.left - 7, y: y(tick) + 4, 'text-anchor': 'end'}, asShort(tick)),
    ]),
    run.ticks.map(tick => [
      element('line', {x1: x(tick), x2: x(tick), y1: bottom, y2: bottom + 4}),
      element('text', {x: x(tick), y: bottom + 17, 'text-anchor': 'middle'}, asShort(tick)),
    ]),
    element('text', {x: (margin.left + right) / 2, y: bottom + 33, 'text-anchor': 'middle'},
      'step'));
}

function dot(plot, point, radius) {
  return element('circle', {cx: plot.x(point.step), cy: plot.y(point.value), r: radius});
}

// A value that cannot be shown breaks the line.
function curve(plot, {set, points}) {
  const isShown = index => index in points && plot.shows(points[index]);
  const path = points.map(({step, value}, index) =>
    (isShown(index) ? `${isShown(index - 1) ? 'L' : 'M'}${plot.x(step)} ${plot.y(value)}` : ''));
  const dotted = points.filter((_, index) => isShown(index) &&
    (points.length <= mostDots || !(isShown(index - 1) || isShown(index + 1))));
  return element('g.curve', {key: set, class: set},
    element('path', {d: path.join('')}), dotted.map(point => dot(plot, point, 3)));
}

// Only the newest of a kind is named, since several may be close together.
function eventMarks(plot, events) {
  return events.filter(({step}) => step <= plot.run.end).map(({kind, step}, index, shown) => {
    const x = plot.x(step);
    const isOnTheRight = x > plot.right - 60;
    return element('g.event', {class: kind},
      element('line', {x1: x, x2: x, y1: margin.top, y2: plot.bottom}),
      !shown.slice(index + 1).some(later => later.kind === kind) && element('text', {
        x: x + (isOnTheRight ? -4 : 4), y: margin.top + (kind === 'kept' ? 10 : 22),
        'text-anchor': isOnTheRight ? 'end' : 'start',
      }, kind));
  });
}

function nearest(points, step) {
  return points.reduce((best, point) =>
    (Math.abs(point.step - step) < Math.abs(best.step - step) ? point : best));
}

// The marks and the box that give each series' value nearest to `step`.
function readout(plot, chart, step) {
  const found = chart.series.map(({set, points}) => ({set, ...nearest(points, step)}));
  const x = plot.x(nearest(found, step).step);
  const marks = element('g.cursor', {},
    element('line', {x1: x, x2: x, y1: margin.top, y2: plot.bottom}),
    found.filter(plot.shows).map(point => element('g', {class: point.set}, dot(plot, point, 4))));
  const side = x > plot.right / 2 ? `left:${margin.left + 8}px` : `right:${margin.right}px`;
  const box = element('div.readout', {style: side}, found.map(point =>
    element('div', {},
      element('i.swatch', {class: point.set}), `${point.set} `,
      element('b', {}, Number.isFinite(point.value) ? asNumber(point.value) : 'not finite'),
      ` at step ${asCount(point.step)}`)));
  return {marks, box};
}

// The step that a key moves the cursor to, if it moves it.
function stepAfterKey(chart, key, step) {
  const steps = chart.series.flatMap(series => series.points).map(point => point.step)
    .sort((one, other) => one - other);
  switch (key) {
    case 'ArrowLeft': return steps.filter(each => each < step).pop();
    case 'ArrowRight': return steps.find(each => each > step);
    case 'Home': return steps[0];
    case 'End': return steps.pop();
    default: return undefined;
  }
}

function cursorHandlers(view, chart, plot, step) {
  const moveTo = to => view.choose({hover: {chart: chart.name, step: to}}, ['curves']);
  const follow = event =>
    moveTo(plot.stepAt(event.clientX - event.currentTarget.getBoundingClientRect().left));
  const leave = () => view.choose({hover: null}, ['curves']);
  return {
    onpointermove: follow,
    onpointerdown: follow,
    // A finger leaves as soon as it is lifted.
    onpointerleave: event => (event.pointerType === 'touch' ? null : leave()),
    onblur: leave,
    onkeydown(event) {
      const to = stepAfterKey(chart, event.key, step === null ? Infinity : step);
      if (to !== undefined) {
        event.preventDefault();
        moveTo(to);
      }
    },
  };
}

export function lineChart(view, chart, width) {
  const plot = plotOf(chart, width);
  if (!plot) {
    return element('p.placeholder', {},
      `No value so far is ${chart.isLogarithmic ? 'above 0' : 'finite'}.`);
  }
  const {hover} = view.choices;
  const step = hover && hover.chart === chart.name ? hover.step : null;
  const {marks, box} = step === null ? {} : readout(plot, chart, step);
  return element('div.chart', {
    tabindex: 0, role: 'group', 'aria-label': `${chart.name} by step; arrow keys read its values`,
    ...cursorHandlers(view, chart, plot, step),
  },
  element('svg', {width, height: chartHeight, 'aria-hidden': 'true'},
    axes(plot), element('g', {}, eventMarks(plot, chart.events)),
    chart.series.map(series => curve(plot, series)), marks),
  element('div', {'aria-live': 'polite'}, box));
}
