// The table of the ensemble's elections.

import { $, cell, el, notice, number, rows } from "./dom.js";
import { dated, duration, listed, millis } from "./format.js";
import { name } from "./text.js";

const few = 5;

let latest;

function electionRow({ at, ago_ms: ago, epoch, leader, previous_leader: previous, took_ms: took, cause, detail }) {
  return el("tr", "",
    cell(Object.assign(el("span", "", `${duration(ago)} ago`), { title: dated(Math.round(new Date(at) / 1000) * 1000) })),
    cell(previous === null ? `server ${leader}` : `server ${leader}, after server ${previous}`),
    number(`${epoch}`), number(millis(took)), el("td", "prose", el("span", "mono", cause), " ", el("span", "dim", name(detail))));
}

function continuity(members) {
  const without = new Set(members.flatMap(({ own }) => own?.without_continuity ?? []).map(String));
  if (!without.size) return "Elections are hidden from clients.";
  return `Elections are not hidden from all clients, because of ${listed([...without].map((id) => `server ${id}`))} ` +
    "(Apache, an older ZabKeeper, or zabkeeper.heartbeatMs=0).";
}

export function showElections(ensemble) {
  latest = ensemble;
  const { elections, members, standalone } = ensemble;
  $("elections-card").hidden = standalone;
  $("all-elections").parentElement.hidden = elections.length <= few;
  rows($("elections"), elections.slice(0, $("all-elections").checked ? undefined : few).map(electionRow));
  notice($("elections-note"), `${continuity(members)}${elections.length ? "" : " No member that answers remembers one."}`);
}

$("all-elections").onchange = () => showElections(latest);
