// Lists the children of a znode, a page at a time.

import { $, el, link, notice, pager } from "./dom.js";
import { bytes, plural, whole } from "./format.js";
import { Reader } from "./identity.js";
import { childOf, hashOf, place, remember } from "./place.js";
import { name } from "./text.js";

const reader = new Reader("children", (failure) => {
  clearChildren();
  notice($("children-note"), failure.message);
});

function item(child) {
  const facts = [
    child.locked && "no access",
    child.ephemeral && "ephemeral",
    child.dataLength && bytes(child.dataLength),
    child.numChildren && plural(child.numChildren, "child", "children"),
  ];
  const to = link(hashOf(childOf(place.path, child.name)), name(child.name), el("span", "dim", facts.filter(Boolean).join(" · ")));
  to.onclick = () => remember({ followed: child.name });
  return el("li", "", to);
}

// show lists one page. place.cursors holds the last name of each earlier page.
function show({ children, more }) {
  const { cursors, find, followed } = place;
  $("children").replaceChildren(...children.map(item));
  $("children").scrollTop = 0;
  notice($("children-note"), children.length ? "" : find ? "No name contains that." : "None.");
  pager($("children-pager"), `Page ${whole(cursors.length + 1)}`,
    cursors.length && (() => turnTo({ cursors: cursors.slice(0, -1) })),
    more && (() => turnTo({ cursors: [...cursors, children.at(-1).name] })));
  $("children").children[children.findIndex((child) => child.name === followed)]?.classList.add("followed");
  focusFollowed();
}

// focusFollowed lets the keyboard and the scrolling go on, after Back, from the link that was followed.
export function focusFollowed() {
  if (!document.activeElement.matches("input, button")) $("children").querySelector(".followed a")?.focus();
}

const list = () => reader.read({ path: place.path, contains: place.find, after: place.cursors.at(-1), descending: place.descending }, show);

function turnTo(change) {
  remember({ cursors: [], followed: "", ...change });
  list();
}

export function clearChildren() {
  $("children").replaceChildren();
  notice($("children-note"), "");
  pager($("children-pager"), "");
}

export function readChildren() {
  $("descending").checked = place.descending;
  list();
}

$("find").oninput = $("descending").onchange = () => turnTo({ find: $("find").value, descending: $("descending").checked });
