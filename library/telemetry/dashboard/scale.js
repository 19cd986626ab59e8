// Axes. A scale has round `ticks`, and `place` takes a value to 0 at one end and 1 at the other.

function roundSpacing(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(factor => factor * power >= least);
}

function multiples(spacing, first, last) {
  return Array.from({length: last - first + 1}, (_, index) => (first + index) * spacing);
}

export function stepScale(lastStep, tickCount) {
  const end = Math.max(lastStep, 1);
  const spacing = roundSpacing(Math.max(end / tickCount, 1));
  return {ticks: multiples(spacing, 0, Math.floor(end / spacing)), place: step => step / end, end};
}

export function linearScale(least, most) {
  // Ticks closer than this would all read the same.
  const spacing = roundSpacing(Math.max(most - least, Math.abs(most) / 100) / 5 || 1);
  const first = Math.floor(least / spacing);
  const last = Math.max(Math.ceil(most / spacing), first + 1);
  return {
    ticks: multiples(spacing, first, last),
    place: value => (value / spacing - first) / (last - first),
  };
}

// For values above 0.
export function logarithmicScale(least, most) {
  const [low, high] = [Math.log10(least) - 0.05, Math.log10(most) + 0.05];
  const powers = multiples(1, Math.floor(low), Math.ceil(high)).map(power => 10 ** power);
  const candidates = high - low < 0.8 ? linearScale(least, most).ticks
    : high - low < 2.5 ? powers.flatMap(power => [power, 2 * power, 5 * power])
      : powers.filter((_, index) => index % Math.ceil(powers.length / 7) === 0);
  const place = value => (Math.log10(value) - low) / (high - low);
  return {ticks: candidates.filter(tick => place(tick) >= 0 && place(tick) <= 1), place};
}
