// The table of all actors, which sorts, filters, and opens a row to its messages by type.
import {chosenNodeButton} from './cluster.js';
import {element} from './dom.js';
import {
  byLabel, compareValues, flowOf, isActorBlamed, stateOf, stateTone, valueOf,
} from './figures.js';
import {asBytes, asCount, asPercent, asSeconds, counted, noValue} from './format.js';
import {badge, card, cellsOf, meter, placeholder, table, toggled} from './parts.js';

function keyOf(actor) {
  return `${actor.name} on ${actor.node}`;
}

function waitOf({waiting_for: wait}) {
  return wait ? `${wait.where}: ${wait.what} from ${wait.whom.join(', ')}` : '';
}

function opener(view, actor) {
  return element('button.opener',
    {'aria-expanded': String(view.choices.openActors.has(keyOf(actor)))}, actor.name);
}

function numberColumn(title, value, format) {
  return {title, class: 'number', value, cell: actor => format(value(actor))};
}

// Each also has the `value` by which it sorts.
function actorColumns(view) {
  const flow = name => actor => valueOf(flowOf(view, actor), name);
  const asShareOrTime = view.isLive ? asPercent : asSeconds;
  return [
    {title: 'Actor', value: actor => actor.name, cell: actor => opener(view, actor)},
    {title: 'Node', value: actor => actor.node,
     cell: actor => element('span.name', {title: actor.node}, actor.node)},
    {title: 'State', class: 'state', value: actor => stateOf(view, actor),
     cell: actor => badge(stateOf(view, actor), stateTone(stateOf(view, actor)))},
    numberColumn('Step', actor => actor.step, asCount),
    {title: 'Waits for', class: 'wide prose', value: waitOf,
     cell: actor => element('span', {title: waitOf(actor)}, waitOf(actor))},
    numberColumn('Since', actor => actor.since_seconds, asSeconds),
    numberColumn('Mailbox', actor => valueOf(actor.figures, 'mailbox_messages'), asCount),
    numberColumn(view.isLive ? 'Messages/s' : 'Messages', flow('messages'), asCount),
    numberColumn('Handling', flow('handling_seconds'), asShareOrTime),
    numberColumn('Work', flow('work_seconds'), asShareOrTime),
  ];
}

function sortingHead(view, column) {
  const {sortColumn, isDescending} = view.choices;
  const isSorted = sortColumn === column.title;
  // Of numbers, the largest are of most interest.
  const onclick = () => view.choose({
    sortColumn: column.title, isDescending: isSorted ? !isDescending : column.class === 'number',
  }, ['actors']);
  return element('th', {
    class: column.class, scope: 'col',
    'aria-sort': isSorted && (isDescending ? 'descending' : 'ascending'),
  }, element('button', {onclick}, column.title));
}

function messageTable(view, actor) {
  const [counts, seconds, sent, received] =
    ['messages', 'handling_seconds', 'sent_bytes', 'received_bytes']
      .map(name => byLabel(actor.figures, name));
  const rates = byLabel(actor.rates, 'messages');
  const types = [...new Set([...counts.keys(), ...sent.keys()])].sort();
  if (types.length === 0)
    return placeholder('It has handled no message.');
  const column = (title, values, format) =>
    ({title, class: 'number', cell: type => (values.has(type) ? format(values.get(type)) : '')});
  const total = valueOf(actor.figures, 'handling_seconds');
  return table([
    {title: 'Message', cell: type => type},
    column('Handled', counts, asCount),
    view.isLive && column('A second', rates, asCount),
    column('Time', seconds, asSeconds),
    {title: 'Each', class: 'number',
     cell: type => (counts.get(type) ? asSeconds(seconds.get(type) / counts.get(type)) : noValue)},
    {title: 'Share of time', class: 'wide',
     cell: type => meter(seconds.get(type) / total, 'train')},
    column('Received', received, asBytes),
    column('Sent', sent, asBytes),
  ].filter(Boolean), types);
}

function actorRows(view, columns, actor) {
  const key = keyOf(actor);
  const dropped = valueOf(actor.figures, 'dropped_messages');
  return [
    element('tr.actor-row', {
      key, class: isActorBlamed(view, actor) && 'blamed',
      onclick: () => view.choose({openActors: toggled(view.choices.openActors, key)}, ['actors']),
    }, cellsOf(columns, actor)),
    view.choices.openActors.has(key) && element('tr.messages', {key: `messages of ${key}`},
      element('td', {colspan: columns.length},
        actor.waiting_for && placeholder(`Waits for: ${waitOf(actor)}`),
        messageTable(view, actor),
        dropped > 0 && placeholder(`Dropped: ${counted(dropped, 'stale message')}`))),
  ];
}

function chosenActors(view, columns) {
  const {filter, node, sortColumn, isDescending} = view.choices;
  const sought = filter.trim().toLowerCase();
  const actors = view.status.actors.filter(actor => (node === null || actor.node === node) &&
    [actor.name, actor.node, stateOf(view, actor), waitOf(actor)]
      .some(text => text.toLowerCase().includes(sought)));
  const column = columns.find(each => each.title === sortColumn);
  return !column ? actors : actors.sort((one, other) =>
    (isDescending ? -1 : 1) * compareValues(column.value(one), column.value(other)));
}

export function actorTable(view) {
  const columns = actorColumns(view);
  const actors = chosenActors(view, columns);
  const all = view.status.actors.length;
  return card('Actors',
    [
      element('span', {}, (actors.length < all ? `${actors.length} of ` : '') +
                          counted(all, 'actor')),
      chosenNodeButton(view),
      element('input', {
        key: 'filter', type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the actors',
        oninput: event => view.choose({filter: event.target.value}, ['actors']),
      }),
    ],
    element('div.scroll.tall', {}, element('table', {},
      element('thead', {}, element('tr', {}, columns.map(column => sortingHead(view, column)))),
      element('tbody', {}, actors.map(actor => actorRows(view, columns, actor))))),
    actors.length === 0 && placeholder(all ? 'No actor matches.' : 'There are no actors.'));
}
