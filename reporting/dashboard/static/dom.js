/** Pages are described by `h`, and patched into the document, so that focus, selection and scrolling stay. */

/** @typedef {Description | Element | string} Child */
/** @typedef {Child | number | false | null | undefined | readonly any[]} Content */

export class Description {
  /**
   * @param {string} tag
   * @param {Record<string, any>} props
   * @param {Child[]} children
   */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

const PROPERTIES = /^(on.+|value|checked|indeterminate|open)$/;
/** @type {WeakMap<Node, Description>} */
const described = new WeakMap();

/**
 * Describes an element, such as `h("p.quiet", {title}, text)`; the properties may be left out.
 * Text is always set as text. An element is made anew when its `key` changes.
 * @param {string} selector
 * @param {(Content | Record<string, any>)[]} content
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = content[0] && Object.getPrototypeOf(content[0]) === Object.prototype;
  const props = /** @type {Record<string, any>} */ (hasProps ? content.shift() : {});
  if (props.class) classes.push(props.class);
  const children = flattened(/** @type {Content[]} */ (content));
  return new Description(tag, { ...props, class: classes.join(" ") || null }, children);
}

/**
 * A function that describes an element anew only when its arguments differ from those last given for `owner`.
 * That spares long lists the patching.
 * @template {object} Owner
 * @template {unknown[]} Arguments
 * @param {(owner: Owner, ...rest: Arguments) => Description} describe
 */
export function remembered(describe) {
  /** @type {WeakMap<Owner, {rest: Arguments, description: Description}>} */
  const last = new WeakMap();
  return (/** @type {Owner} */ owner, /** @type {Arguments} */ ...rest) => {
    let held = last.get(owner);
    if (!held?.rest.every((each, n) => each === rest[n]))
      last.set(owner, (held = { rest, description: describe(owner, ...rest) }));
    return held.description;
  };
}

/**
 * Makes the children of `parent` what `content` describes.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function render(parent, ...content) {
  patchChildren(parent, flattened(content));
}

/**
 * What is absent keeps its place as empty text, so that its coming and going moves nothing else.
 * @param {readonly Content[]} content
 * @param {Child[]} children
 */
function flattened(content, children = []) {
  for (const each of content) {
    if (Array.isArray(each)) flattened(each, children);
    else children.push(typeof each === "number" ? String(each) : /** @type {Child} */ (each || ""));
  }
  return children;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function patchChildren(parent, children) {
  /** @type {Map<unknown, Element> | undefined} */
  let keyed;
  let next = parent.firstChild;
  for (const child of children) {
    const key = typeof child === "string" || child instanceof Element ? undefined : child.props.key;
    if (key !== undefined)
      keyed ??= new Map([...parent.children].map((node) => [described.get(node)?.props.key, node]));
    const node = patched(key === undefined ? next : (keyed?.get(key) ?? null), child);
    if (node === next) next = next.nextSibling;
    else if (next && described.get(next)?.props.key === undefined) {
      parent.replaceChild(node, next);
      next = node.nextSibling;
    } else parent.insertBefore(node, next);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

/**
 * `node`, brought up to date; or a new one, if it can't be.
 * @param {ChildNode | null} node
 * @param {Child} child
 * @returns {ChildNode}
 */
function patched(node, child) {
  if (child instanceof Element) return child;
  if (typeof child === "string") {
    if (!(node instanceof Text)) return new Text(child);
    // Text that only grows, as printed output does, keeps what is selected in it.
    if (!child.startsWith(node.data)) node.data = child;
    else if (child.length > node.length) node.appendData(child.slice(node.length));
    return node;
  }
  const before = node && described.get(node);
  if (node && before === child) return node;
  const fits = before?.tag === child.tag && before.props.key === child.props.key;
  const element = fits ? /** @type {HTMLElement} */ (node) : created(child.tag);
  patchChildren(element, child.children);
  patchProps(element, fits ? before.props : {}, child.props);
  described.set(element, child);
  return element;
}

/** @param {string} tag */
function created(tag) {
  const isDrawing = tag === "svg" || tag === "path";
  return isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Record<string, any>} before
 * @param {Record<string, any>} after
 */
function patchProps(element, before, after) {
  for (const name in { ...before, ...after }) {
    const value = after[name];
    if (name === "key" || (value === before[name] && name !== "checked")) continue;
    if (name === "style") element.style.cssText = value ?? "";
    else if (PROPERTIES.test(name)) Object.assign(element, { [name]: value ?? null });
    else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}
