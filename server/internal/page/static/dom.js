// Builds and updates elements. Text enters the document only as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export const link = (href, ...children) => Object.assign(el("a", "", ...children), { href });

// update sets an element's children. It keeps the nodes that have not changed, so that a selection and
// the focus survive a poll.
export function update(parent, ...children) {
  const fresh = [...el("div", "", ...children).childNodes];
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.hasChildNodes() && old.cloneNode().isEqualNode(node.cloneNode())) update(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

export function notice(element, text) {
  update(element, text);
  element.hidden = !text;
}

export const cell = (...children) => el("td", "", ...children);
export const number = (...children) => el("td", "number", ...children);

// rows fills a table's body, and hides the table if it has none. Each cell gets the heading of its column,
// since a narrow window shows a row as a block, without the table's head.
export function rows(body, all) {
  const table = body.closest("table");
  const headings = [...table.tHead.rows[0].cells];
  for (const row of all) [...row.cells].forEach((each, i) => (each.dataset.heading = headings[i].textContent));
  update(body, ...all);
  table.hidden = !all.length;
}

// pager sets up the Previous and Next buttons. At the end of the range a button only looks disabled,
// because disabling it would drop the keyboard's focus.
export function pager(bar, label, previous, next) {
  const [back, text, forward] = bar.children;
  bar.hidden = !previous && !next;
  text.textContent = label;
  Object.assign(back, { onclick: previous || null, ariaDisabled: !previous });
  Object.assign(forward, { onclick: next || null, ariaDisabled: !next });
}
