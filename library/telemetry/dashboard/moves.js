// Takes the page to the node that has become the Tracker's.

const searchMilliseconds = 1000;
let isSearching = false;

// Only a node of the same run lets this page read its answer.
async function hostsTracker(url, run) {
  try {
    const response = await fetch(`${url}/tracker?run=${encodeURIComponent(run)}`,
                                 {cache: 'no-store', signal: AbortSignal.timeout(4000)});
    return await response.json() === true;
  } catch (error) {
    return false;
  }
}

// `status` is the last that showed the whole job, and so lists all who may have taken over.
export function seekTracker({run, nodes, served_by: here}) {
  if (isSearching)
    return;
  isSearching = true;
  setTimeout(() => {
    isSearching = false;
  }, searchMilliseconds);
  for (const {name, telemetry: url} of nodes) {
    if (name !== here && /^http:\/\/[^/?#@]+$/.test(url))
      hostsTracker(url, run).then(isFound => isFound && location.replace(`${url}/`));
  }
}
