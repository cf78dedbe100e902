// Polls the server, says what state it is in, and switches between the two views.

import { addSamples, drawCharts } from "./charts.js";
import { $, ask, clock, notice, sentence, update } from "./dom.js";
import { showBusiest, showFacts, showMembers } from "./overview.js";
import { openTree } from "./tree.js";

const timeoutMs = 5000;

let known = { run: "", uptimeMs: 0 }; // The server sends only the samples that came after this.
let status; // undefined while the server does not answer
let answeredAt;
let server = location.host;

function showState(state, tone, alerts) {
  $("state").className = `pill ${tone}`;
  update($("state"), state);
  notice($("alert"), alerts.join("\n"));
  document.title = `${alerts.length ? "⚠ " : ""}${state} · ${server} · ZabKeeper`;
  $("logo").hidden = alerts.length > 0;
  $("alarm").hidden = !alerts.length;
  const { src } = $(alerts.length ? "alarm" : "logo");
  if ($("icon").href !== src) $("icon").href = src;
}

const troubles = {
  looking: ["no quorum", "bad", "This server is not part of a quorum, and serves no clients."],
  "read-only": ["read-only", "bad", "This server is not part of a quorum. It serves only read-only clients, from data that may be old."],
  syncing: ["syncing", "warn", "A leader has been elected. This server serves once the two are synchronized."],
};

async function pollStatus() {
  try {
    status = await ask(`page/status?run=${known.run}&after=${known.uptimeMs}`, timeoutMs);
  } catch (error) {
    const since = answeredAt ? ` What is shown is from ${clock(answeredAt)}.` : "";
    if (error.status) showState("not ready", "warn", [`The server says: ${sentence(error.message)}${since}`]);
    else showState("no answer", "bad", [`The server does not answer. The page keeps trying.${since}`]);
    document.body.classList.add("stale");
    status = undefined;
    return;
  }
  answeredAt = Date.now();
  known = { run: status.run, uptimeMs: status.samples.at(-1)?.at ?? (status.run === known.run ? known.uptimeMs : 0) };
  server = status.id ? `server ${status.id}` : location.host;
  document.body.classList.remove("stale");
  update($("server"), status.id ? `${server} · ${status.version}` : status.version);
  const [state, tone, ...alerts] = troubles[status.role] ?? [status.role, "good"];
  showState(state, tone, [...alerts, ...status.warnings]);
  showFacts(status);
  addSamples(status.samples, answeredAt - status.uptimeMs);
}

async function pollTable(table, url, show) {
  const answer = await ask(url, timeoutMs).catch(() => null);
  table.classList.toggle("stale", !answer);
  if (answer) show(answer);
}

// poll always updates the tab's title and icon. It updates the rest only while it is visible.
async function poll() {
  await pollStatus();
  if (document.hidden || $("overview").hidden) return;
  drawCharts();
  if (!status) return;
  $("ensemble").hidden = !status.membersURL;
  await Promise.all([
    status.membersURL && pollTable($("members"), status.membersURL, (answer) => showMembers(answer, status)),
    pollTable($("busiest"), "page/sessions", showBusiest),
  ]);
}

function repeat() {
  poll().finally(() => setTimeout(repeat, 1000));
}

function route() {
  const tree = location.hash.startsWith("#/");
  for (const [view, shown] of [["overview", !tree], ["tree", tree]]) {
    $(view).hidden = !shown;
    $(`to-${view}`).ariaCurrent = shown ? "page" : null;
  }
  if (tree) openTree(location.hash);
  else drawCharts();
}

addEventListener("hashchange", route);
route();
repeat();
