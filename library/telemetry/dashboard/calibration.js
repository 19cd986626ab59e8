// For each task with two classes: how often rows are positive, by the probability that they got.
import {element} from './dom.js';
import {asNumber, asPercent, asShort} from './format.js';
import {card, cardInset, gap, legend} from './parts.js';
import {linearScale} from './scale.js';

const calibrationWidth = 360;
const calibrationMargin = {left: 60, right: 14, top: 8, bottom: 36};

// Both axes have one scale, so a calibrated model lies on the diagonal.
function calibrationPlot(shown, width) {
  const means = shown.flatMap(curve => curve.bins)
    .flatMap(bin => [bin.mean_prediction, bin.mean_label]);
  const {ticks, place} = linearScale(0, Math.max(...means));
  const {left, right, top} = calibrationMargin;
  const side = width - left - right;
  return {
    ticks,
    end: ticks[ticks.length - 1],
    height: top + side + calibrationMargin.bottom,
    x: value => Number((left + place(value) * side).toFixed(1)),
    y: value => Number((top + (1 - place(value)) * side).toFixed(1)),
  };
}

function calibrationAxes({ticks, end, x, y}) {
  return element('g.axes', {},
    ticks.map(tick => [
      element('line', {x1: x(0), x2: x(end), y1: y(tick), y2: y(tick)}),
      element('line', {x1: x(tick), x2: x(tick), y1: y(0), y2: y(end)}),
      element('text', {x: x(0) - 7, y: y(tick) + 4, 'text-anchor': 'end'}, asShort(tick)),
      element('text', {x: x(tick), y: y(0) + 17, 'text-anchor': 'middle'}, asShort(tick)),
    ]),
    element('line.diagonal', {x1: x(0), y1: y(0), x2: x(end), y2: y(end)}),
    element('text', {x: x(end / 2), y: y(0) + 33, 'text-anchor': 'middle'}, 'mean probability'),
    element('text', {transform: `translate(11 ${y(end / 2)}) rotate(-90)`, 'text-anchor': 'middle'},
      'share of positives'));
}

function describeBin(set, bin) {
  return `${set}: ${asPercent(bin.share)} of the rows, with a mean probability of ` +
         `${asNumber(bin.mean_prediction)} and a share of positives of ${asNumber(bin.mean_label)}`;
}

function calibrationCurve({x, y}, {set, bins}) {
  const path = bins.map(bin => `${x(bin.mean_prediction)} ${y(bin.mean_label)}`).join('L');
  return element('g.curve', {key: set, class: set},
    element('path', {d: `M${path}`}),
    bins.map(bin => element('circle', {cx: x(bin.mean_prediction), cy: y(bin.mean_label), r: 4},
      element('title', {}, describeBin(set, bin)))));
}

export function calibration(view, width) {
  const all = view.status.job ? view.status.job.calibration : [];
  if (all.length === 0)
    return null;
  const columns = Math.max(Math.floor((width + gap) / (calibrationWidth + gap)), 1);
  const cardWidth = Math.floor((width + gap) / columns) - gap;
  const plotWidth = Math.min(cardWidth, calibrationWidth * 1.25) - cardInset;
  const tasks = [...new Set(all.map(curve => curve.task))];
  return element('div.charts', {style: `--columns:${columns}`}, tasks.map(task => {
    const shown = all.filter(curve => curve.task === task);
    const plot = calibrationPlot(shown, plotWidth);
    return card(task === null ? 'calibration' : `calibration of ${task}`,
      legend(shown.map(({set}) => [set, set])),
      element('svg', {width: plotWidth, height: plot.height},
        calibrationAxes(plot), shown.map(curve => calibrationCurve(plot, curve))));
  }));
}
