// The diagram of the nodes, beside tables of them and of their links.
import {diagram} from './diagram.js';
import {element} from './dom.js';
import {asByteFlow, flowOf, isNodeBlamed, valueOf} from './figures.js';
import {asBytes, asCount, asPercent, asSeconds, asWords, counted, noValue} from './format.js';
import {badge, card, cardInset, legend, placeholder, table} from './parts.js';

const mostLinkRows = 64;
const leastWidthBeside = 1060;
const nodeTones = {live: 'good', silent: 'bad', absent: 'warning'};

function nodesOf({nodes, actors}) {
  return nodes.map(node => ({...node, actors: actors.filter(actor => actor.node === node.name)}));
}

// One link from the entries of its ends, of which the other may be unknown.
function joinEnds(view, ends) {
  // Both ends count the same bytes, but those of a silent node are out of date.
  const isLive = end => view.status.nodes.some(({name, state}) =>
    name === end.node && state === 'live');
  const [near] = ends;
  const counter = ends.find(isLive) || near;
  const [sent, received] = ['sent_bytes', 'received_bytes'].map(name =>
    valueOf(flowOf(view, counter), name));
  const total = name => ends.reduce((count, end) => count + valueOf(end.figures, name), 0);
  return {
    node: near.node,
    peer: near.peer,
    transport: asWords(near.transport).replace('tcp', 'TCP') + (near.tls ? ', TLS' : ''),
    tone: near.transport === 'tcp' ? 'tcp' : 'shared-memory',
    sent: counter === near ? sent : received,
    received: counter === near ? received : sent,
    bytes: sent === null || received === null ? null : sent + received,
    creditsUsed: total('credits_used'),
    creditsFree: total('credits_free'),
    queued: total('queued_frames'),
  };
}

// Those of the chosen node if there is one, and the busiest first.
function linksOf(view) {
  const {node: chosen} = view.choices;
  const pairs = new Map();
  for (const end of view.status.links) {
    const pair = JSON.stringify([end.node, end.peer].sort());
    if (chosen === null || chosen === end.node || chosen === end.peer)
      pairs.set(pair, [...(pairs.get(pair) || []), end]);
  }
  return [...pairs.values()].map((ends, order) => ({...joinEnds(view, ends), order}))
    .sort((one, other) => other.bytes - one.bytes);
}

function nodeButton(view, {name}) {
  const isChosen = view.choices.node === name;
  return element('button.name', {
    title: name, 'aria-pressed': String(isChosen),
    onclick: () => view.choose({node: isChosen ? null : name}),
  }, name);
}

function nodeTable(view, nodes) {
  const state = node => (node.state === 'silent' ? `silent ${asSeconds(node.age_seconds)}`
    : node.state === 'live' && !view.isLive ? 'was live' : node.state);
  const ifKnown = (node, text) => (node.pid === null ? noValue : text);
  const processor = node =>
    (view.isLive ? asPercent : asSeconds)(valueOf(flowOf(view, node), 'cpu_seconds'));
  return table([
    {title: 'Node', cell: node => nodeButton(view, node)},
    {title: 'State', cell: node => badge(state(node), nodeTones[node.state])},
    {title: 'Process', class: 'number', cell: node => ifKnown(node, node.pid)},
    {title: 'Actors', class: 'number', cell: node => ifKnown(node, node.actors.length)},
    {title: 'CPU', class: 'number', cell: node => ifKnown(node, processor(node))},
    {title: 'Memory', class: 'number',
     cell: node => ifKnown(node, asBytes(valueOf(node.figures, 'resident_bytes')))},
  ], nodes, node => ({key: node.name, class: isNodeBlamed(view, node) && 'blamed'}));
}

function linkTable(view, links) {
  if (links.length === 0)
    return placeholder('There are no links.');
  // Rows that followed the traffic would swap places every second.
  const rows = links.slice(0, mostLinkRows).sort((one, other) => one.order - other.order);
  const name = text => element('span.name', {title: text}, text);
  return [
    table([
      {title: 'Link', cell: link => [name(link.node), ' – ', name(link.peer)]},
      {title: 'Transport', cell: link => link.transport},
      {title: 'Sent', class: 'number', cell: link => asByteFlow(view, link.sent)},
      {title: 'Received', class: 'number', cell: link => asByteFlow(view, link.received)},
      {title: 'Credits', class: 'number', cell: ({creditsUsed: used, creditsFree: free}) =>
        (used + free ? `${asCount(used)}/${asCount(used + free)}` : noValue)},
      {title: 'Queue', class: 'number', cell: link => asCount(link.queued)},
    ], rows),
    rows.length < links.length && placeholder(
      `The busiest ${rows.length} of ${counted(links.length, 'link')}. Choose a node for its own.`),
  ];
}

export function chosenNodeButton(view) {
  const {node} = view.choices;
  return node !== null &&
    element('button.toggle', {'aria-pressed': 'true', onclick: () => view.choose({node: null})},
      `only ${node} ×`);
}

export function cluster(view, width) {
  const nodes = nodesOf(view.status);
  if (nodes.length === 0)
    return null;
  const links = linksOf(view);
  const inner = width - cardInset;
  const isBeside = width >= leastWidthBeside;
  return card('Nodes and links',
    [chosenNodeButton(view),
     legend([['shared-memory line', 'shared memory'], ['tcp line', 'TCP'], ['good', 'at work'],
             ['waiting', 'waiting or idle'], ['blamed', 'blamed']])],
    element('div.cluster', {class: isBeside && 'beside'},
      diagram(view, nodes, links, isBeside ? Math.floor(inner * 0.5) : inner),
      element('div.listings', {}, nodeTable(view, nodes), linkTable(view, links))));
}
