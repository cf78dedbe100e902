// The tree browser. It reads when it is asked to, and never polls.

import { clearChildren, focusFollowed, readChildren } from "./children.js";
import { $, el, link, notice } from "./dom.js";
import { showSubject } from "./header.js";
import { clearHistory, readHistory } from "./history.js";
import { Reader, onNewIdentity, onWipe } from "./identity.js";
import { clearOwner, readOwner } from "./owner.js";
import { arrive, hashOf, inTree, place, tidy } from "./place.js";
import { name, spelt } from "./text.js";
import { clearZnode, showZnode } from "./znode.js";

const maxCrumbs = 40;

const reader = new Reader("znode", (failure) => {
  clearZnode();
  notice($("refusal"), failure.message);
});

function showPlace() {
  const names = place.path.split("/").filter((name) => name);
  const first = Math.max(names.length - maxCrumbs, 0);
  const crumbs = names.slice(first).flatMap((each, i) =>
    [el("span", "dim", "/"), link(hashOf(`/${names.slice(0, first + i + 1).join("/")}`), name(each))]);
  $("crumbs").replaceChildren(link("#/", "root"), first ? el("span", "dim", "/ …") : "", ...crumbs);
  $("to-tree").href = hashOf(place.path);
  $("path").value = place.path;
  $("find").value = place.find;
  showSubject(inTree() ? spelt(place.path) : "");
}

function read() {
  $("znode").ariaBusy = true;
  reader.read({ path: place.path }, (znode) => {
    notice($("refusal"), "");
    showZnode(znode);
    focusFollowed();
  });
  readChildren();
  readOwner();
  readHistory();
}

export function openTree() {
  if (document.activeElement.closest("main a")) $("crumbs").focus(); // The focused link is about to go.
  arrive();
  showPlace();
  clearOwner();
  clearHistory();
  read();
}

onWipe(() => {
  for (const clear of [clearZnode, clearChildren, clearOwner, clearHistory]) clear();
  notice($("refusal"), "");
  showPlace();
});
onNewIdentity(() => inTree() && read());

$("go").onsubmit = (event) => {
  event.preventDefault();
  const typed = tidy($("path").value);
  if (typed !== place.path) return location.assign(hashOf(typed));
  showPlace();
  read();
};
