// Where each Worker's time goes, what the sparse tables hold, and each Server's traffic.
import {element} from './dom.js';
import {byLabel, compareValues, flowOf, isActorBlamed, sum, valueOf} from './figures.js';
import {asBytes, asCount, asPercent, asSeconds, noValue} from './format.js';
import {card, legend, meter, table} from './parts.js';

const stepParts = ['data', 'compute', 'waiting'];

// A Worker that has done no step lately is described by those that it did before.
function meanStep(view, worker) {
  const recent = flowOf(view, worker);
  const counters = valueOf(recent, 'steps') > 0 ? recent : worker.figures;
  const steps = valueOf(counters, 'steps');
  const seconds = byLabel(counters, 'step_seconds');
  const parts = stepParts.map(part => (steps > 0 ? (seconds.get(part) || 0) / steps : 0));
  return {worker, parts, total: sum(parts)};
}

function stepBar({parts, total}, longest) {
  return element('span.stack', {}, total > 0 && stepParts.map((part, index) =>
    element('i', {
      class: part, style: `width:${100 * parts[index] / longest}%`,
      title: `${part}: ${asPercent(parts[index] / total)}`,
    })));
}

function stepCard(view) {
  const rows = view.status.actors.filter(actor => actor.role === 'worker')
    .sort((one, other) => compareValues(one.name, other.name))
    .map(worker => meanStep(view, worker));
  const longest = Math.max(...rows.map(row => row.total));
  const time = (row, seconds) => (row.total > 0 ? asSeconds(seconds) : noValue);
  return longest > 0 && card('A step\'s time', legend(stepParts.map(part => [part, part])),
    table([
      {title: 'Worker', cell: row => row.worker.name},
      {title: 'Mean step', class: 'wide', cell: row => stepBar(row, longest)},
      ...stepParts.map((part, index) =>
        ({title: part, class: 'number', cell: row => time(row, row.parts[index])})),
      {title: 'Total', class: 'number', cell: row => time(row, row.total)},
    ], rows, row => ({key: row.worker.name, class: isActorBlamed(view, row.worker) && 'blamed'})));
}

function tableCard(tables) {
  const largest = Math.max(...tables.map(each => each.bytes));
  return tables.length > 0 && card('Sparse tables', null, table([
    {title: 'Table', cell: each => element('span.name', {title: each.name}, each.name)},
    {title: 'Rows', class: 'number', cell: each => asCount(each.rows)},
    {title: 'Memory', class: 'number', cell: each => asBytes(each.bytes)},
    {title: 'Size', class: 'wide', cell: each => meter(each.bytes / largest, 'train')},
  ], tables));
}

function serverCard(servers) {
  const traffic = server => server.received_bytes + server.sent_bytes;
  const largest = Math.max(...servers.map(traffic));
  return servers.length > 0 && card('Bytes by server', null, table([
    {title: 'Server', cell: server => `server ${server.rank}`},
    {title: 'Node', cell: server => element('span.name', {title: server.node}, server.node)},
    {title: 'Received', class: 'number', cell: server => asBytes(server.received_bytes)},
    {title: 'Sent', class: 'number', cell: server => asBytes(server.sent_bytes)},
    {title: 'Load', class: 'wide', cell: server => meter(traffic(server) / largest, 'throughput')},
  ], servers));
}

export function breakdown(view) {
  const {job} = view.status;
  return [stepCard(view), job && [tableCard(job.tables), serverCard(job.servers)]];
}
