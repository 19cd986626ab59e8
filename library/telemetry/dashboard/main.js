// Draws the status that the page holds, or else follows the node's.
import {actorTable} from './actors.js';
import {breakdown} from './breakdown.js';
import {calibration} from './calibration.js';
import {cluster} from './cluster.js';
import {curves} from './curves.js';
import {patch} from './dom.js';
import {seekTracker} from './moves.js';
import {diagnosis, header, headline} from './overview.js';
import {recoveries} from './recoveries.js';

const retryMilliseconds = 250;
const timeoutMilliseconds = 4000;
const sections = {
  header, diagnosis, headline, recoveries, curves, calibration, cluster, breakdown,
  actors: actorTable,
};

const embedded = JSON.parse(document.getElementById('status').textContent);
const page = {
  status: embedded,
  isReport: embedded !== null,
  isLive: false,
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
  return `The job does not answer: ${page.problem}. ${shown}It has not said that it ended, ` +
         'so it is frozen, killed or cut off. This page keeps trying, and goes to any node that ' +
         'takes the Tracker over.';
}

function draw(names = Object.keys(sections)) {
  patch(document.getElementById('notice'), notice());
  document.body.classList.toggle('unanswered', Boolean(page.problem));
  if (!page.status)
    return;
  const {job, ended, served_by: node} = page.status;
  document.title = `Troupe: ${page.problem ? 'no answer' : ended || (job ? job.status : node)}`;
  const width = document.querySelector('main').clientWidth;
  for (const name of names)
    patch(document.getElementById(name), sections[name](page, width));
}

// Returns the status, or why there is none.
async function ask(query) {
  const signal = AbortSignal.timeout(timeoutMilliseconds);
  try {
    const response = await fetch(`status?${query}`, {cache: 'no-store', signal});
    const status = response.ok ? await response.json() : null;
    return status && status.format === 1 ? {status}
      : {problem: `its address gives no status that this page reads (HTTP ${response.status})`};
  } catch (error) {
    return {
      problem: signal.aborted ? `no reply came in ${timeoutMilliseconds / 1000} s`
        : error instanceof SyntaxError ? 'its reply is not JSON' : 'the connection failed',
    };
  }
}

// The node holds each request for a second, or until it ends. So a request is nearly always there
// to take the last status, also from a hidden tab, whose timers the browser slows down.
async function follow() {
  const name = Math.random().toString(36).slice(2);
  for (let waits = false, wholeView = null; ;) {
    const began = performance.now();
    const {status, problem} = await ask(`follower=${name}${waits ? '&wait' : ''}`);
    // After the end, silence is no fault, and an answer is that of a resumed run.
    if (status)
      Object.assign(page, {status, isLive: !status.ended, problem: null, heard: new Date()});
    else if (page.isLive || !page.status)
      page.problem = problem;
    if (status || page.problem)
      draw();
    // A Tracker that leaves alone says that it has stopped, while another node goes on.
    if (status && status.job && !status.ended)
      wholeView = status;
    else if (wholeView && (!page.status.ended || page.status.ended === 'stopped'))
      seekTracker(wholeView);
    waits = Boolean(status) && page.isLive;
    const rest = retryMilliseconds - (performance.now() - began);
    if (rest > 0)
      await new Promise(resume => setTimeout(resume, rest));
  }
}

// Drawings are made for their width, which a scroll bar also changes.
let drawnWidth = 0;
new ResizeObserver(([{contentRect}]) => {
  if (contentRect.width !== drawnWidth)
    requestAnimationFrame(() => draw());
  drawnWidth = contentRect.width;
}).observe(document.body);

if (page.isReport)
  draw();
else
  follow();
