// Describes elements, and makes the document match a description. What is already there is kept,
// and with it focus, selection and scrolling. Strings only ever become text or attribute values.

const svgNamespace = 'http://www.w3.org/2000/svg';

// `selector` is a tag with any classes, as in `td.number`. Of the properties, `key` identifies an
// element among its siblings, `on...` are handlers, and others are attributes. False and null are
// left out, as properties and as children.
export function element(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const className = [...classes, properties.class].filter(Boolean).join(' ');
  return {
    tag,
    properties: {...properties, class: className || null},
    children: children.flat(Infinity).filter(isPresent),
  };
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

export function patch(parent, ...content) {
  const focused = document.activeElement;
  patchChildren(parent, content.flat(Infinity).filter(isPresent));
  // An element that moves loses the focus.
  if (focused !== document.activeElement && parent.contains(focused))
    focused.focus({preventScroll: true});
}

function patchChildren(parent, children) {
  const spare = new Map([...parent.childNodes].map(node => [node.identity || node, node]));
  const nodes = children.map((child, index) => {
    const key = child.tag && child.properties.key;
    const identity = `${child.tag} ${isPresent(key) ? `key ${key}` : index}`;
    const node = spare.get(identity) || createNode(parent, child);
    spare.delete(identity);
    node.identity = identity;
    patchNode(node, child);
    return node;
  });
  spare.forEach(node => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next)
      next = next.nextSibling;
    else
      parent.insertBefore(node, next);
  }
}

function createNode(parent, child) {
  if (!child.tag)
    return document.createTextNode('');
  return document.createElementNS(child.tag === 'svg' ? svgNamespace : parent.namespaceURI,
                                  child.tag);
}

function patchNode(node, child) {
  if (!child.tag) {
    if (node.textContent !== String(child))
      node.textContent = child;
    return;
  }
  const before = node.properties || {};
  for (const name of Object.keys({...before, ...child.properties})) {
    const value = child.properties[name];
    if (name === 'key' || value === before[name])
      continue;
    if (name.startsWith('on'))
      node[name] = value;
    else if (isPresent(value))
      node.setAttribute(name, value);
    else
      node.removeAttribute(name);
  }
  node.properties = child.properties;
  patchChildren(node, child.children);
}
