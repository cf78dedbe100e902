// The table of the ensemble's members.

import { $, cell, el, link, notice, number, rows } from "./dom.js";
import { duration, millis, plural, rounded, whole } from "./format.js";

const tones = { leader: "lead", follower: "good", observer: "good", syncing: "warn", unknown: "dim" };

let ensemble;
let loads = [];

// A server's row leads to its own page. The address is another member's word, so its scheme is checked.
function serverCell({ id, admin_url: url, voter, role, in_membership: isMember }, unseen) {
  const remarks = [
    id === ensemble.server && "this one",
    !isMember ? "not a member" : !voter && role !== "observer" && "no vote",
    unseen?.lacks_control && "Apache or older",
  ];
  const name = el("b", "", id);
  const linked = id !== ensemble.server && /^https?:\/\//.test(url);
  const to = linked && Object.assign(link(url, name), { ariaLabel: `The page of server ${id}` });
  return cell(to || name, " ", el("span", "dim", remarks.filter(Boolean).join(", ")));
}

function roleCell({ role }, unseen) {
  const silent = unseen && !unseen.lacks_control && ["absent", "unknown"].includes(role);
  const text = silent ? (unseen.reason === "is down" ? "down" : "no answer") : { absent: "not connected", looking: "no leader" }[role] ?? role;
  return cell(el("span", `pill ${tones[text] ?? "bad"}`, text));
}

function syncCell(disk) {
  if (!disk?.syncs.count) return number("–");
  const slow = disk.hanging || disk.slow[0]?.ago_ms < 15 * 60_000;
  return number(el("span", slow ? "warn" : "", millis(disk.syncs.max_ms), slow ? " (slow)" : ""));
}

function memberRow(member) {
  const { own } = member, unseen = ensemble.unseen.find(({ id }) => id === member.id);
  const load = loads.find(({ id }) => id === member.id);
  return el("tr", "", serverCell(member, unseen), roleCell(member, unseen),
    number(member.lag === null ? "–" : plural(member.lag, "txn")),
    number(own && load ? rounded(load.reads) : "–"), // Of a member that is unseen, only the writes are known.
    number(load ? rounded(load.writes) : "–"),
    number(own ? whole(own.sessions) : "–"),
    syncCell(own?.disk),
    number(own ? duration(own.uptime_ms) : "–"),
    el("td", "number mono", member.zxid || "–"),
    el("td", "mono", member.client_address || member.secure_address || "–"));
}

export function showMembers(status, { fragile }) {
  ensemble = status;
  $("ensemble").hidden = ensemble.standalone;
  rows($("members"), ensemble.members.map(memberRow));
  notice($("margin"), fragile ? "One more failure can end the quorum" : "");
  const unseen = ensemble.unseen.filter(({ reason }) => reason !== "is down");
  notice($("members-note"), unseen.map(({ id, reason }) => `Server ${id} ${reason}, so its row has only what the others know.`).join(" "));
}

// showMembersLoad takes the load that has come through each member.
export function showMembersLoad(members) {
  loads = members;
  if (ensemble) rows($("members"), ensemble.members.map(memberRow));
}
