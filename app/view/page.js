// Runs once the page is drawn, with the models `beat` and `painted` of page.py.
const [light, note] = ["state", "note"].map((id) => document.getElementById(id));
let heard = performance.now(), lost = false, ended = false, leaving = false;

function show(state, words) {
  if (light.className !== state) light.className = state;
  if (light.textContent !== words) light.textContent = words;
}

function reload() {
  if (!leaving) location.reload();
  leaving = true;
}

beat.properties.tags.change.connect(() => {
  const [update, state, seconds, silence, text] = beat.tags;
  if (state === "outdated") return reload();
  const words = { starting: "Starting", running: "Running", paused: "Paused", ended: "Ended" }[state];
  const clock = !seconds ? "" : ` · ${seconds.toFixed(state === "running" ? 0 : 1)} s`;
  show(state, words ? words + clock : `Stale: no data for ${silence.toFixed(0)} s`);
  if (note.textContent !== text) note.textContent = note.title = text;
  [heard, ended] = [performance.now(), state === "ended"];
  requestAnimationFrame(() => (painted.tags = [update]));  // a hidden tab paints nothing, and so gets nothing
});

beat.document.on_event("connection_lost", () => (lost = true));

setInterval(() => {
  const silence = (performance.now() - heard) / 1000;
  if (lost) {
    if (!ended) show("stale", `Stale: disconnected for ${silence.toFixed(0)} s`);
    fetch("favicon.ico", { cache: "no-store" }).then(reload, () => {});
  } else if (silence > 2) {
    show("stale", `Stale: no data for ${silence.toFixed(0)} s`);
  }
}, 1000);

painted.tags = [0];
