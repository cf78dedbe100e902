// Polls the server, and switches between the two views.

import { ask } from "./ask.js";
import { addSamples, drawCharts } from "./charts.js";
import { $ } from "./dom.js";
import { showElections } from "./elections.js";
import { showFacts } from "./facts.js";
import { clock } from "./format.js";
import { showHeader, showSubject } from "./header.js";
import { retryReads } from "./identity.js";
import { pollLoad } from "./load.js";
import "./login.js";
import { showMembers } from "./members.js";
import { inTree } from "./place.js";
import { openTree } from "./tree.js";

const timeoutMs = 5000;

let known = { run: "", uptimeMs: 0 }; // The server sends only the samples that came after this.
let answeredAt;
let whose = {}; // The server's name and version.
let verdict; // The latest on the ensemble. A status has none while the members are first being asked.

const troubles = {
  looking: ["no quorum", "bad", "This server is not part of a quorum, and serves no clients."],
  "read-only": ["read-only", "bad", "This server is not part of a quorum. It serves only read-only clients, from data that may be old."],
  syncing: ["syncing", "warn", "A leader has been elected. This server serves once the two are synchronized."],
};

function showFailure({ kind, message }) {
  const [text, tone, said] = {
    "no answer": ["no answer", "bad", message],
    proxy: ["unreachable", "bad", message],
  }[kind] ?? ["not ready", "warn", `The server says: ${message}`];
  const since = answeredAt ? ` What is shown is from ${clock(answeredAt)}.` : "";
  showHeader({ ...whose, state: { text, tone }, alerts: [`${said} The page keeps trying.${since}`] });
  document.body.classList.add("stale");
  verdict = undefined;
}

function ensembleState({ members, serving, down }) {
  if (!members) return undefined;
  // Without a quorum, a member that runs does not serve either, and a member that is cut off cannot tell who does.
  if (down && !serving) return { text: `0 of ${members} known to serve`, tone: "bad" };
  if (down) return { text: `${down} of ${members} down`, tone: "bad" };
  return { text: `${serving} of ${members} ${serving < members ? "known to serve" : "serving"}`, tone: "good" };
}

function showStatus(status) {
  answeredAt = Date.now();
  known = { run: status.run, uptimeMs: status.samples.at(-1)?.at ?? (status.run === known.run ? known.uptimeMs : 0) };
  whose = { server: status.id && `server ${status.id}`, version: status.version };
  verdict = status.verdict ?? verdict;
  document.body.classList.remove("stale");
  const [text, tone, ...alerts] = troubles[status.role] ?? [status.role, "good"];
  showHeader({ ...whose, state: { text, tone }, ensemble: verdict && ensembleState(verdict), alerts: [...alerts, ...verdict?.warnings ?? []] });
  showFacts(status);
  addSamples(status.samples, answeredAt - status.uptimeMs);
  if (status.ensemble) {
    showMembers(status.ensemble, verdict);
    showElections(status.ensemble);
  }
  retryReads();
}

// poll always updates the tab's title and icon. It asks for the load only while that is visible.
async function poll() {
  await ask(`status?run=${known.run}&after=${known.uptimeMs}`, timeoutMs).then(showStatus, showFailure);
  if (document.hidden || inTree()) return;
  drawCharts();
  pollLoad();
}

function repeat() {
  poll().finally(() => setTimeout(repeat, 1000));
}

function route() {
  for (const [view, shown] of [["overview", !inTree()], ["tree", inTree()]]) {
    $(view).hidden = !shown;
    $(`to-${view}`).ariaCurrent = shown ? "page" : null;
  }
  if (inTree()) return openTree();
  showSubject("");
  drawCharts();
}

// Unlike hashchange, this also comes between two entries of the history that have the same address.
addEventListener("popstate", route);
route();
repeat();
