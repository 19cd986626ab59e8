// Draws the status that the page holds, or else polls for it.
import {actorTable} from './actors.js';
import {breakdown} from './breakdown.js';
import {cluster} from './cluster.js';
import {curves} from './curves.js';
import {patch} from './dom.js';
import {diagnosis, header, headline} from './overview.js';

const pollMilliseconds = 1000;
const patienceMilliseconds = 3000;
const sections = {header, diagnosis, headline, curves, cluster, breakdown, actors: actorTable};

const embedded = JSON.parse(document.getElementById('status').textContent);
const page = {
  status: embedded,
  isLive: embedded === null,
  // Why the last poll failed, if it did.
  problem: null,
  heard: null,
  choices: {
    sortColumn: null,
    isDescending: false,
    filter: '',
    openActors: new Set(),
    node: null,
    hover: null,
    logarithmic: new Set(),
  },
  // Naming the sections that a choice affects keeps hovering quick in a large cluster.
  choose(changes, affected) {
    Object.assign(page.choices, changes);
    draw(affected);
  },
};

function notice() {
  if (!page.problem)
    return null;
  const shown = page.heard ? `This is how it stood at ${page.heard.toLocaleTimeString()}. ` : '';
  return `The job does not answer: ${page.problem}. ${shown}If the run has ended, open ` +
         'report.html in its folder. This page keeps trying.';
}

function draw(names = Object.keys(sections)) {
  patch(document.getElementById('notice'), notice());
  document.body.classList.toggle('unanswered', Boolean(page.problem));
  if (!page.status)
    return;
  const {job, served_by: node} = page.status;
  document.title = `Troupe: ${page.problem ? 'no answer' : job ? job.status : node}`;
  const width = document.querySelector('main').clientWidth;
  for (const name of names)
    patch(document.getElementById(name), sections[name](page, width));
}

async function poll() {
  const signal = AbortSignal.timeout(patienceMilliseconds);
  try {
    const response = await fetch('status', {cache: 'no-store', signal});
    const status = response.ok ? await response.json() : null;
    if (status && status.format === 1)
      Object.assign(page, {status, problem: null, heard: new Date()});
    else
      page.problem = `its address gives no status that this page reads (HTTP ${response.status})`;
  } catch (error) {
    page.problem = signal.aborted ? `no reply came in ${patienceMilliseconds / 1000} s`
      : error instanceof SyntaxError ? 'its reply is not JSON' : 'the connection failed';
  }
  setTimeout(poll, pollMilliseconds);
  draw();
}

// Drawings are made for their width, which a scroll bar also changes.
let drawnWidth = 0;
new ResizeObserver(([{contentRect}]) => {
  if (contentRect.width !== drawnWidth)
    requestAnimationFrame(() => draw());
  drawnWidth = contentRect.width;
}).observe(document.body);

if (page.isLive)
  poll();
else
  draw();
