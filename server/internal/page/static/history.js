// A znode's history, which is there also after it has been deleted. The server searches its logs for that, so the
// page asks only when it is told to.

import { $, cell, el, link, notice, pager, rows } from "./dom.js";
import { dated, plural, whole } from "./format.js";
import { Reader } from "./identity.js";
import { hashOf, place, remember } from "./place.js";
import { asHex, asText, fromBase64, identities, isText, name } from "./text.js";
import { granted } from "./znode.js";

const causes = {
  multi: "in a multi",
  session_closed: "as its session was closed",
  session_expired: "as its session expired",
  container_empty: "as an empty container",
  ttl_expired: "as its TTL ran out",
  reaped: "as a container or TTL node",
};

const reader = new Reader("history", (failure) => {
  clearHistory();
  notice($("history-note"), failure.message);
});

function dataOf({ data, data_length: length }) {
  if (length < 0) return el("span", "dim", "not known");
  const start = fromBase64(data);
  if (!start.length) return el("span", "dim", plural(length, "byte"));
  const cut = start.length < length;
  // A value that is cut short may end within a character.
  const end = [0, 1, 2, 3].slice(0, cut ? 4 : 1).map((n) => start.length - n).find((n) => isText(start.subarray(0, n)));
  const shown = Object.assign(el("pre", "", end ? asText(start.subarray(0, end), 0, end) : asHex(start, 0, start.length)), { tabIndex: 0 });
  return el("div", "", shown, cut ? el("span", "dim note", `The start of ${plural(length, "byte")}`) : "");
}

function aclOf({ acl }) {
  if (!acl) return el("span", "dim", "not known");
  const entry = ({ scheme, id, perms }) => el("div", "", name(`${scheme}:${new TextDecoder().decode(fromBase64(id))}`), ` (${granted(perms)})`);
  return el("div", "", ...acl.slice(0, 20).map(entry), acl.length > 20 ? `and ${whole(acl.length - 20)} more` : "");
}

function changeRow(change) {
  const { type, path, before, after } = change;
  const side = (znode, absent) => el("td", "prose value",
    type === absent ? "–" : !znode ? el("span", "dim", "not known") : (type === "setACL" ? aclOf : dataOf)(znode));
  const who = [
    el("div", "mono", change.session ?? "the leader"),
    change.address && el("div", "mono", change.last_known ? `(${change.address})` : change.address),
    change.identities?.length && identities(change.identities),
    change.member !== undefined && el("div", "dim", `through server ${change.member}`),
  ];
  return el("tr", "",
    cell(el("div", "", dated(change.time)), el("div", "mono dim", change.zxid)),
    el("td", "prose", el("b", "", type), " ", path === place.path ? "" : link(hashOf(path), name(path)), el("div", "dim", causes[change.cause] ?? change.cause ?? "")),
    el("td", "prose", ...who.filter(Boolean)), side(before, "create"), side(after, "delete"));
}

function notes({ changes, more, withheld, reach, from, notes, unseen }) {
  return [
    !changes.length && "No change was found.",
    more && changes.length > 1 && changes[0].zxid === changes.at(-1).zxid && "This txn may have changed more znodes; `zabkeeper history` lists all.",
    withheld && "An ACL keeps some changes from this identity.",
    reach === "files" && from && `The logs reach back to ${dated(from.time)}.`,
    ...(notes ?? []).filter((note) => !note.startsWith("Only an administrator")), // The page says that with a button.
    ...(unseen ?? []).map(({ id, reason }) => `Server ${id} ${reason}.`),
  ].filter(Boolean).join(" ");
}

// show lists one page. place.until holds the zxid at which each later page begins.
function show(history) {
  const { changes, more } = history, { until } = place;
  rows($("changes"), changes.map(changeRow));
  notice($("history-note"), notes(history));
  $("history-rights").hidden = !changes.length || history.administrator;
  // The oldest txn here may have more changes than there was room for, so the next page begins with it again,
  // unless it fills this one.
  const oldest = changes.at(-1)?.zxid;
  const next = more && oldest && (oldest === changes[0].zxid ? `0x${(BigInt(oldest) - 1n).toString(16)}` : oldest);
  pager($("history-pager"), `Page ${whole(until.length + 1)}`,
    until.length && (() => turnTo({ until: until.slice(0, -1) })), next && (() => turnTo({ until: [...until, next] })));
}

function turnTo(change) {
  remember({ history: true, until: [], ...change });
  readHistory();
}

export function clearHistory() {
  rows($("changes"), []);
  notice($("history-note"), "");
  $("history-rights").hidden = true;
  $("recursive").checked = place.recursive;
  pager($("history-pager"), "");
}

export function readHistory() {
  if (!place.history) return reader.cancel();
  notice($("history-note"), "The server is searching its logs.");
  reader.read({ path: place.path, recursive: place.recursive, until: place.until.at(-1) }, show);
}

$("read-history").onclick = $("recursive").onchange = () => turnTo({ recursive: $("recursive").checked });
