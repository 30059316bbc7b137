// Elements, numbers and colours. Strings become text nodes, never markup.

function element(tag, properties, ...children) {
  const { style, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  Object.assign(made.style, style);
  made.append(...children.flat().filter(child => child != null && child !== false));
  return made;
}

const span = (className, ...children) => element('span', { className }, ...children);
const note = text => element('p', { className: 'note' }, text);
const button = (label, onclick, title = '') => element('button', { onclick, title }, label);
const swatch = name => element('i', { className: 'swatch', style: { background: `var(--${name})` } });

function card(id, title, controls, ...content) {
  return element('section', { id }, element('header', {}, element('h2', {}, title), controls), ...content);
}

// Buttons of which one is pressed, at first the first.
function choice(labels, choose) {
  const press = chosen => buttons.forEach((it, index) => it.ariaPressed = index === chosen);
  const buttons = labels.map((label, index) => button(label, () => (press(index), choose(index))));
  press(0);
  return span('buttons', buttons);
}

// Each part is the name of a colour and a share of the whole.
function bar(...parts) {
  const part = ([name, share]) => element('i', { style: { width: `${100 * share}%`, background: `var(--${name})` } });
  return element('div', { className: 'bar' }, parts.map(part));
}

// Each column is a heading, what to show for a row, and what to sort it by.
function table(columns, rows) {
  const body = element('tbody', {});
  const line = row => element('tr', {}, columns.map(([, show]) => element('td', {}, show(row))));
  const fill = sorted => body.replaceChildren(...sorted.map(line));
  const headings = columns.map(([heading, , key], index) => element('th', {}, !key ? heading : button(heading, () => {
    const sign = headings[index].ariaSort === 'descending' ? 1 : -1;
    headings.forEach(it => it.ariaSort = null);
    headings[index].ariaSort = sign > 0 ? 'ascending' : 'descending';
    fill([...rows].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b)))));
  }, 'Sort')));
  fill(rows);
  const whole = element('table', {}, element('thead', {}, element('tr', {}, headings)), body);
  return element('div', { className: 'scrolls' }, whole);
}

function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return `${value.toFixed(unit ? (value < 99.95) + (value < 9.995) : 0)} ${units[unit]}`;
}

const TIME_UNITS = ['ns', 'µs', 'ms', 's'];
const duration = nanoseconds => scaled(nanoseconds, TIME_UNITS);
const seconds = value => duration(value * 1e9);
const size = bytes => scaled(bytes, ['B', 'kB', 'MB', 'GB', 'TB', 'PB']);
const count = number => number.toLocaleString('en');
const percent = share => `${(100 * share || 0).toFixed(1)}%`;
const rankName = (job, rank) => job ? `${job}:${rank}` : `${rank}`;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

// A time with the digits that tell it from one `step` later, in the unit that suits `scale`.
function moment(time, step, scale = time) {
  const unit = clamp(Math.floor(Math.log10(scale) / 3), 0, 3);
  const decimals = clamp(Math.ceil(3 * unit - Math.log10(step) - 1e-9), 0, 3 * unit);
  return `${(time / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`;
}

const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const channels = name => [1, 3, 5].map(place => parseInt(colour(name).slice(place, place + 2), 16));

