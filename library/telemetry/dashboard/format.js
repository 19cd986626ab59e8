// Numbers as text. Each takes null, which stands for a number that is not finite.

export const noValue = '–';

export function asCount(value) {
  return Number.isFinite(value) ? Math.round(value).toLocaleString('en-US') : noValue;
}

export function asNumber(value, digits = 4) {
  if (!Number.isFinite(value))
    return noValue;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9))
    return value.toExponential(digits - 1).replace(/\.?0+e/, 'e');
  return size >= 1000 ? asCount(value) : String(Number(value.toPrecision(digits)));
}

// Divides by the largest of `units`, which are [size, suffix] in ascending order, that fits.
function inUnits(value, units, digits = 3) {
  if (!Number.isFinite(value))
    return noValue;
  const rounded = Math.abs(Number(value.toPrecision(digits)));
  const [size, suffix] = units.filter(([each]) => rounded >= each).pop() || units[0];
  return asNumber(value / size, digits) + suffix;
}

export function asShort(value) {
  return inUnits(value, [[1, ''], [1e3, 'k'], [1e6, 'M'], [1e9, 'G']], 5);
}

export function asBytes(value) {
  return inUnits(value, [[1, ' B'], [1e3, ' kB'], [1e6, ' MB'], [1e9, ' GB'], [1e12, ' TB']]);
}

export function asSeconds(value) {
  if (value === 0)
    return '0 s';
  return inUnits(value, [[1e-9, ' ns'], [1e-6, ' µs'], [1e-3, ' ms'], [1, ' s'], [60, ' min'],
                         [3600, ' h'], [86400, ' d']]);
}

export function asPercent(share) {
  return Number.isFinite(share) ? `${Math.round(share * 100)}%` : noValue;
}

export function asWords(name) {
  return name.replace(/_/g, ' ');
}

const metricTitles = new Map([
  ['auc', 'AUC'], ['group_auc', 'group AUC'], ['ndcg', 'NDCG'], ['rmse', 'RMSE'],
  ['top_k_accuracy', 'top-k accuracy'],
]);

// A name may have a task and a K, as `tasks.click.ndcg@5` has.
export function asMetricTitle(name) {
  const [, task, metric, cutoff] = name.match(/^(?:tasks\.([^]+)\.)?([^@]*)([^]*)$/);
  return `${metricTitles.get(metric) || asWords(metric)}${cutoff}${task ? ` of ${task}` : ''}`;
}

export function counted(count, noun) {
  return `${asCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

// It keeps the end, which is where the names of a cluster's machines tend to differ.
export function shortened(text, length) {
  const letters = [...text];
  const kept = Math.floor((length - 1) / 2);
  return letters.length <= length ? text
    : [...letters.slice(0, kept), '…', ...letters.slice(kept + 1 - length)].join('');
}
