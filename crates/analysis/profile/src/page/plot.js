// A canvas with two axes that can be zoomed and moved, and a tip for what is under the pointer.

class Axis {
  // It shows the values `from` to `to` of the whole, at least `least` of them, on `pixels` from `offset` on.
  constructor(whole, least) {
    Object.assign(this, { whole, least, from: whole[0], to: whole[1], offset: 0, pixels: 1 });
  }

  get length() { return this.to - this.from; }
  get isWhole() { return this.length >= this.whole[1] - this.whole[0]; }
  pixel(value) { return this.offset + (value - this.from) / this.length * this.pixels; }
  value(pixel) { return this.from + (pixel - this.offset) / this.pixels * this.length; }
  holds(pixel) { return pixel >= this.offset && pixel < this.offset + this.pixels; }

  show(from, to) {
    const length = Math.min(Math.max(to - from, this.least), this.whole[1] - this.whole[0]);
    this.from = clamp((from + to - length) / 2, this.whole[0], this.whole[1] - length);
    this.to = this.from + length;
  }

  zoom(factor, around = this.from + this.length / 2) {
    factor = Math.max(factor, this.least / this.length);
    this.show(around + (this.from - around) * factor, around + (this.to - around) * factor);
  }

  move(pixels) {
    const distance = pixels / this.pixels * this.length;
    this.show(this.from + distance, this.to + distance);
  }

  // Round whole numbers that are at least `spacing` pixels apart, and their step.
  ticks(spacing) {
    const least = Math.max(1, spacing / this.pixels * this.length), power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find(it => it * power >= least) * power, values = [];
    for (let value = Math.ceil(this.from / step) * step; value < this.to; value += step) values.push(value);
    return [values, step];
  }
}

class Plot {
  // `subject` has the axes `x` and `y`; `margins` to the left and on top; `height(width)`; `draw(context)`;
  // `wheelAxes(event)`; and `describe(x, y)`, which may give a title, facts and the box of values to mark.
  constructor(subject, label) {
    this.subject = subject;
    this.canvas = element('canvas', { tabIndex: 0, role: 'img', ariaLabel: label });
    this.mark = element('div', { className: 'mark', hidden: true });
    this.tip = element('div', { className: 'tip', hidden: true });
    this.element = element('div', { className: 'plot' }, this.canvas, this.mark, this.tip);
    this.buttons = span('buttons', button('+', () => this.zoom(0.5), 'Zoom in'),
      button('−', () => this.zoom(2), 'Zoom out'), button('all', () => this.reset(), 'Show all'));
    this.canvas.addEventListener('wheel', event => this.wheel(event), { passive: false });
    Object.assign(this.canvas, {
      onpointerdown: event => (this.isDragging = !event.button, this.canvas.setPointerCapture(event.pointerId)),
      onlostpointercapture: () => this.isDragging = false,
      onpointermove: event => this.point(event),
      onpointerleave: () => this.hideTip(),
      ondblclick: () => this.reset(),
      onkeydown: event => this.key(event),
    });
    new ResizeObserver(() => this.redraw()).observe(this.element);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.redraw());
  }

  hideTip() { this.tip.hidden = this.mark.hidden = true; }

  redraw() {
    this.hideTip();
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const { canvas, subject } = this, { x, y, margins: [left, top] } = subject;
      const width = canvas.clientWidth, height = subject.height(width - left) + top;
      Object.assign(x, { offset: left, pixels: Math.max(1, width - left) });
      Object.assign(y, { offset: top, pixels: Math.max(1, height - top) });
      Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
      canvas.style.height = `${height}px`;
      const context = canvas.getContext('2d');
      context.scale(devicePixelRatio, devicePixelRatio);
      Object.assign(context, { font: '11px system-ui, sans-serif', textBaseline: 'middle' });
      subject.draw(context);
    });
  }

  // Keeps what is drawn from now on off the margins.
  clip(context) {
    const { x, y } = this.subject;
    context.beginPath();
    context.rect(x.offset, y.offset, x.pixels, y.pixels);
    context.clip();
  }

  zoom(factor, event = {}) {
    this.subject.wheelAxes(event).forEach(axis => axis.zoom(factor));
    this.redraw();
  }

  reset() {
    [this.subject.x, this.subject.y].forEach(axis => axis.show(...axis.whole));
    this.redraw();
  }

  wheel(event) {
    const { x } = this.subject, axes = this.subject.wheelAxes(event), unit = event.deltaMode ? 30 : 1;
    // With Shift, browsers turn the wheel sideways.
    const turn = unit * (event.shiftKey ? event.deltaX + event.deltaY : event.deltaY);
    if (Math.abs(unit * event.deltaX) > Math.abs(turn)) x.move(unit * event.deltaX);
    else if (turn > 0 && axes.every(axis => axis.isWhole)) return; // The page scrolls.
    else axes.forEach(it => it.zoom(Math.exp(turn / 300), it.value(it === x ? event.offsetX : event.offsetY)));
    event.preventDefault();
    this.redraw();
  }

  key(event) {
    const { x, y } = this.subject, move = (axis, sign) => () => axis.move(sign * axis.pixels / 5);
    const action = {
      ArrowLeft: move(x, -1), ArrowRight: move(x, 1), ArrowUp: move(y, -1), ArrowDown: move(y, 1),
      '+': () => this.zoom(0.5), '=': () => this.zoom(0.5), '-': () => this.zoom(2), 0: () => this.reset(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    action();
    event.preventDefault();
    this.redraw();
  }

  point(event) {
    const { x, y } = this.subject, { offsetX, offsetY, clientX, clientY } = event, last = this.pointer;
    this.pointer = [clientX, clientY];
    if (this.isDragging && last) {
      x.move(last[0] - clientX);
      y.move(last[1] - clientY);
      return this.redraw();
    }
    const found = x.holds(offsetX) && y.holds(offsetY) && this.subject.describe(x.value(offsetX), y.value(offsetY));
    this.tip.hidden = !found;
    this.mark.hidden = !found?.box;
    if (!found) return;
    const fact = ([name, value]) => [element('dt', {}, name), element('dd', {}, value)];
    this.tip.replaceChildren(element('b', {}, found.title), element('dl', {}, found.facts.flatMap(fact)));
    const beside = (at, length, room) => `${Math.max(0, at + length + 32 < room ? at + 14 : at - 14 - length)}px`;
    this.tip.style.left = 0; // So that it is measured with room for its lines.
    this.tip.style.left = beside(clientX, this.tip.offsetWidth, innerWidth);
    this.tip.style.top = beside(clientY, this.tip.offsetHeight, innerHeight);
    for (const [index, axis, start, length] of found.box ? [[0, x, 'left', 'width'], [1, y, 'top', 'height']] : []) {
      const [from, to] = found.box[index].map(value => axis.pixel(clamp(value, axis.from, axis.to)));
      Object.assign(this.mark.style, { [start]: `${from}px`, [length]: `${to - from}px` });
    }
  }
}

