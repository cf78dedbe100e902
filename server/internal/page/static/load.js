// The busiest paths, clients and sessions of the whole ensemble.

import { $, cell, el, link, notice, number, rows } from "./dom.js";
import { bytes, duration, rounded, whole } from "./format.js";
import { Reader, onNewIdentity, onWipe } from "./identity.js";
import { showMembersLoad } from "./members.js";
import { hashOf, inTree } from "./place.js";
import { identities, name } from "./text.js";

let waiting = false;

const reader = new Reader("load", (failure) => {
  waiting = false;
  reader.cancel(); // The next poll asks again, if the load is still in view.
  if (failure.kind === "refused") clear();
  $("load").classList.add("stale");
  notice($("load-note"), failure.message);
});

const rates = (row) => [
  number(rounded(row.reads)), number(rounded(row.writes)), number(rounded(row.refused)), number(rounded(row.events)), number(bytes(row.bytes)),
];

const pathRow = (row) =>
  el("tr", "", el("td", "mono prose", link(hashOf(row.path), name(row.path)), row.below ? el("span", "dim", " and below") : ""), ...rates(row));

const clientRow = (row) =>
  el("tr", "", el("td", "mono", row.host || "unknown"), el("td", "prose", identities(row.identities)), number(whole(row.sessions)), ...rates(row));

function sessionRow(row, earlier) {
  const remarks = [row.ended && "ended", earlier && `last active ${duration(row.idle_ms)} ago`].filter(Boolean).join(", ");
  return el("tr", "", cell(el("span", "mono", row.session), " ", el("span", "dim", remarks)),
    el("td", "mono private", row.address || "–"), el("td", "prose private", identities(row.identities)), number(row.member), ...rates(row));
}

function fill(id, all) {
  rows($(id), all);
  $(id).closest(".scroll").hidden = !all.length;
}

function notes(load) {
  return [
    !load.sessions.length && "No client has done anything in this time.",
    !load.exact && "The rates are estimated from a sample.",
    load.paths_withheld && "The tree browser is off, so only an administrator sees the paths.",
    ...load.unseen.map(({ id, reason }) => `Server ${id} ${reason}, so only its clients' writes are counted.`),
  ].filter(Boolean).join(" ");
}

function show(load) {
  waiting = false;
  $("load").classList.remove("stale");
  $("load").classList.toggle("anonymous", !load.administrator);
  fill("busiest-paths", load.paths.map(pathRow));
  fill("busiest-clients", load.clients.map(clientRow));
  fill("busiest", load.sessions.map((row) => sessionRow(row, false)));
  fill("earlier", load.earlier.map((row) => sessionRow(row, true)));
  notice($("load-total"), `${rounded(load.total.reads)} reads/s and ${rounded(load.total.writes)} writes/s in all`);
  notice($("load-note"), notes(load));
  $("load-rights").hidden = load.administrator;
  showMembersLoad(load.members);
}

function clear() {
  for (const id of ["busiest-paths", "busiest-clients", "busiest", "earlier"]) fill(id, []);
  for (const id of ["load-total", "load-note"]) notice($(id), "");
  $("load-rights").hidden = false;
  showMembersLoad([]);
}

function read() {
  waiting = true;
  reader.read({ windowMs: Number($("window").value), order: $("order").value }, show);
}

export function pollLoad() {
  if (!waiting) read();
}

onWipe(() => {
  waiting = false;
  clear();
});
onNewIdentity(() => inTree() || read());
$("window").onchange = $("order").onchange = read;
