// Pieces that several sections use.
import {element} from './dom.js';

// As page.css has them: the space between cards, and a card's padding and border on both sides.
export const gap = 12;
export const cardInset = 30;

export function toggled(set, member) {
  const copy = new Set(set);
  if (!copy.delete(member))
    copy.add(member);
  return copy;
}

// `aside` goes to the right of the title.
export function card(title, aside, ...content) {
  return element('article.card', {key: title},
    element('div.card-head', {}, element('h2', {}, title), element('div.aside', {}, aside)),
    content);
}

export function legend(entries) {
  return element('ul.legend', {}, entries.map(([className, text]) =>
    element('li', {}, element('i.swatch', {class: className}), text)));
}

export function badge(text, tone) {
  return element('span.badge', {class: tone}, text);
}

export function placeholder(text) {
  return element('p.placeholder', {}, text);
}

export function meter(share, className) {
  const percent = Number.isFinite(share) ? Math.min(Math.max(share, 0), 1) * 100 : 0;
  return element('span.meter', {'aria-hidden': 'true'},
    element('i', {class: className, style: `width:${percent}%`}));
}

// A column has a `title`, a function that gives a row's `cell`, and perhaps a `class`.
export function cellsOf(columns, row) {
  return columns.map(column => element('td', {class: column.class}, column.cell(row)));
}

export function table(columns, rows, propertiesOf = () => ({})) {
  return element('div.scroll', {}, element('table', {},
    element('thead', {}, element('tr', {}, columns.map(column =>
      element('th', {class: column.class, scope: 'col'}, column.title)))),
    element('tbody', {}, rows.map(row =>
      element('tr', propertiesOf(row), cellsOf(columns, row))))));
}
