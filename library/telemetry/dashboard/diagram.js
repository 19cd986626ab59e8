// Draws the nodes around the edge, with their links between. A few nodes are boxes that name their
// actors. Many, or any in a narrow window, are points on a ring, with a dot for each actor.
import {element} from './dom.js';
import {asByteFlow, isActorBlamed, isNodeBlamed, stateOf, stateTone} from './figures.js';
import {asCount, shortened} from './format.js';

const mostBoxes = 6;
const mostChips = 12;
const mostActorDots = 8;
const mostLines = 200;
const chipSize = {width: 88, height: 19, gap: 4};
const boxPadding = 8;
const boxHeadHeight = 30;

function boxLayout(nodes, width) {
  const chips = Math.min(Math.max(1, ...nodes.map(node => node.actors.length)), mostChips);
  const columns = nodes.length === 1 ? 3 : 2;
  const size = {
    width: columns * (chipSize.width + chipSize.gap) - chipSize.gap + 2 * boxPadding,
    height: boxHeadHeight + Math.ceil(chips / columns) * (chipSize.height + chipSize.gap) + 4,
  };
  // Each node's place across and down, from 0 to 1.
  const places = [
    [[0.5, 0]],
    [[0, 0], [1, 0]],
    [[0.5, 0], [1, 1], [0, 1]],
    [[0, 0], [1, 0], [1, 1], [0, 1]],
    [[0.5, 0], [1, 0.45], [0.85, 1], [0.15, 1], [0, 0.45]],
    [[0.15, 0], [0.85, 0], [1, 0.5], [0.85, 1], [0.15, 1], [0, 0.5]],
  ][nodes.length - 1];
  // How far the lowest is below the highest, which leaves room for the links' labels.
  const drop = [0, 0, 1.7, 2.2, 2.6, 2.6][nodes.length - 1] * Math.max(size.height, 80);
  const span = Math.min(width - size.width - 8, 480);
  return {
    height: size.height + drop + 8,
    centres: places.map(([across, down]) =>
      ({x: width / 2 + (across - 0.5) * span, y: 4 + size.height / 2 + down * drop})),
    draw: (view, node) => nodeBox(view, node, size, columns),
    hasLabels: nodes.length <= 4,
  };
}

function ringLayout(nodes, width) {
  const height = Math.min(width, 360 + 6 * nodes.length, 620);
  const dots = Math.min(Math.max(...nodes.map(node => node.actors.length)), mostActorDots);
  const radius = Math.max(height / 2 - 7 * dots - 60, 30);
  const angleOf = index => 2 * Math.PI * index / nodes.length - Math.PI / 2;
  const room = 2 * Math.PI * radius / nodes.length;
  return {
    height,
    centres: nodes.map((_, index) => ({
      x: width / 2 + radius * Math.cos(angleOf(index)),
      y: height / 2 + radius * Math.sin(angleOf(index)),
    })),
    draw: (view, node, index) => nodeSpoke(view, node, angleOf(index), dots, room),
    hasLabels: false,
  };
}

// Those that are blamed are never among those left out.
function shownActors(view, node, count) {
  const blamed = node.actors.filter(actor => isActorBlamed(view, actor));
  const shown = new Set([...new Set([...blamed, ...node.actors])].slice(0, count));
  return node.actors.filter(actor => shown.has(actor));
}

function actorMark(view, actor, ...shapes) {
  const state = stateOf(view, actor);
  return element('g.actor', {class: isActorBlamed(view, actor) ? 'blamed' : stateTone(state)},
    element('title', {}, `${actor.name}: ${state}`), shapes);
}

function nodeBox(view, node, size, columns) {
  const fits = node.actors.length <= mostChips;
  const actors = shownActors(view, node, fits ? mostChips : mostChips - 1);
  const corner = index => ({
    x: boxPadding + (index % columns) * (chipSize.width + chipSize.gap),
    y: boxHeadHeight + Math.floor(index / columns) * (chipSize.height + chipSize.gap),
  });
  const inside = index => ({x: corner(index).x + 6, y: corner(index).y + 13.5});
  const isLive = node.state === 'live';
  return element('g', {transform: `translate(${-size.width / 2} ${-size.height / 2})`},
    element('rect.outline', {...size, rx: 9}),
    element('text.name', {x: boxPadding + 2, y: 20}, shortened(node.name, isLive ? 18 : 13)),
    !isLive && element('text.state', {x: size.width - 10, y: 20, 'text-anchor': 'end'}, node.state),
    actors.map((actor, index) => actorMark(view, actor,
      element('rect', {...corner(index), width: chipSize.width, height: chipSize.height, rx: 5}),
      element('text', inside(index), shortened(actor.name, 13)))),
    !fits && element('text', inside(actors.length), `${node.actors.length - actors.length} more`));
}

// `room` is the length of the ring that falls to this node.
function nodeSpoke(view, node, angle, dots, room) {
  const isOnTheLeft = Math.cos(angle) < -1e-9;
  const outward = distance => (isOnTheLeft ? -distance : distance);
  const radius = Math.min(room * 0.36, 7);
  return element('g', {transform: `rotate(${angle * 180 / Math.PI + (isOnTheLeft ? 180 : 0)})`},
    element('circle.outline', {r: radius}),
    shownActors(view, node, dots).map((actor, index) =>
      actorMark(view, actor, element('circle', {cx: outward(13 + 7 * index), r: 2.7}))),
    element('text.spoke', {x: outward(13 + 7 * dots), y: 3.5,
                           'text-anchor': isOnTheLeft ? 'end' : 'start'}, shortened(node.name, 8)));
}

function nodeMark(view, node, centre, drawing) {
  const isChosen = view.choices.node === node.name;
  return element('g.node', {
    key: node.name,
    class: [isNodeBlamed(view, node) && 'blamed', isChosen && 'chosen', node.state]
      .filter(Boolean).join(' '),
    transform: `translate(${centre.x} ${centre.y})`,
    onclick: () => view.choose({node: isChosen ? null : node.name}),
  }, element('title', {}, `${node.name}: ${node.state}`), drawing);
}

function linkLine(view, link, [from, to], busiest, faintest) {
  const weight = Math.sqrt(link.bytes / busiest) || 0;
  return element('line.link', {
    class: link.tone, x1: from.x, y1: from.y, x2: to.x, y2: to.y,
    'stroke-width': (1 + 2.5 * weight).toFixed(1), opacity: (faintest + 0.5 * weight).toFixed(2),
  }, element('title', {},
    `${link.node} and ${link.peer}: ${link.transport}, ${asByteFlow(view, link.bytes)}`));
}

function linkLabel(view, link, ends, nodeCount) {
  const [from, to] = ends.sort((one, other) => one.x - other.x);
  // The diagonals of four nodes cross at their middles, so their labels move aside.
  const along = nodeCount === 4 && from.x !== to.x && from.y !== to.y ? 0.385 : 0.5;
  const [x, y] = [from.x + (to.x - from.x) * along, from.y + (to.y - from.y) * along];
  const credits = link.creditsUsed + link.creditsFree;
  return element('g.link-label', {class: link.tone, transform: `translate(${x} ${y})`},
    element('rect', {x: -43, y: credits ? -17 : -10, width: 86, height: credits ? 34 : 20, rx: 7}),
    element('text', {y: credits ? -2 : 4}, asByteFlow(view, link.bytes)),
    credits > 0 && element('text.credits', {y: 11},
      `credits ${asCount(link.creditsUsed)}/${asCount(credits)}`));
}

// `links` come busiest first.
export function diagram(view, nodes, links, width) {
  const hasBoxes = nodes.length === 1 || (nodes.length <= mostBoxes && width >= 520);
  const layout = (hasBoxes ? boxLayout : ringLayout)(nodes, width);
  const centres = new Map(nodes.map((node, index) => [node.name, layout.centres[index]]));
  const endsOf = link => [centres.get(link.node), centres.get(link.peer)];
  const drawn = links.filter(link => endsOf(link).every(Boolean)).slice(0, mostLines);
  const busiest = Math.max(...drawn.map(link => link.bytes));
  const faintest = drawn.length > 64 ? 0.12 : 0.4;
  return element('svg.diagram', {
    width, height: layout.height, role: 'img',
    'aria-label': 'The nodes and their links. The tables beside it give the same facts.',
  },
  element('g', {}, drawn.map(link => linkLine(view, link, endsOf(link), busiest, faintest))),
  nodes.map((node, index) =>
    nodeMark(view, node, layout.centres[index], layout.draw(view, node, index))),
  layout.hasLabels && drawn.map(link => linkLabel(view, link, endsOf(link), nodes.length)));
}
