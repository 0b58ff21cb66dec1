// The only way that text reaches the page. It is always a text node, so nothing in it is markup.

// Control characters, and those that reorder text, could make a plan read as another.
const MISLEADING = /(?![\n\t\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : String(child).replace(MISLEADING, "\ufffd")));
}

function create(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** `el("a.button", { href, onclick }, ...children)`. The attributes may be left out, and so are empty children. */
export const el = (selector, ...children) => create("http://www.w3.org/1999/xhtml", selector, children);
export const svg = (selector, ...children) => create("http://www.w3.org/2000/svg", selector, children);

/**
 * Replaces the children, and leaves the keyboard on the same link or button if it is still there.
 * One whose address changes, or whose text is not unique, is known by its `data-key`.
 */
export function fill(container, ...children) {
  const identity = (control) => control.dataset.key ?? control.getAttribute("href") ?? control.textContent;
  const focused = container.contains(document.activeElement) ? identity(document.activeElement) : null;
  const scrolled = container.querySelector(".scroller")?.scrollLeft;
  container.replaceChildren(...nodes(children));
  // On a narrow screen, a table that is drawn again would jump back to its first column.
  if (scrolled) container.querySelector(".scroller")?.scrollTo(scrolled, 0);
  if (focused === null) return;
  const controls = [...container.querySelectorAll("a, button")];
  controls.find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

/** An element that `show(...data)` draws again only when the data has changed, so that polling disturbs no reader. */
export function region(selector, draw) {
  const element = el(selector);
  let drawn;
  element.show = (...data) => {
    const text = JSON.stringify(data);
    if (text !== drawn) fill(element, draw(...data));
    drawn = text;
  };
  return element;
}
