// The traffic matrix: a row for each source, and a column for each destination.

class Matrix {
  constructor({ ranks, layers }) {
    const total = layer => layer.cells.reduce((sum, [, , , bytes]) => sum + bytes, 0);
    Object.assign(this, { ranks, layers: [...layers].sort((a, b) => total(b) - total(a)), byBytes: true });
    [this.x, this.y] = [0, 1].map(() => new Axis([0, ranks.length], Math.min(ranks.length, 8)));
    this.margins = [24 + 7 * this.name(ranks.length - 1).length, 36];
    this.plot = new Plot(this, 'The traffic from each rank to each other');
    this.scale = element('div', { className: 'scale' });
    this.status = note('');
    this.layer = this.layers[0];
  }

  section() {
    const choose = change => index => (change(index), this.plot.redraw());
    const controls = [
      choice(this.layers.map(layer => layer.name), choose(index => this.layer = this.layers[index])),
      choice(['bytes', 'count'], choose(index => this.byBytes = !index)),
    ];
    const footer = element('footer', {}, this.scale, this.plot.buttons);
    return card('traffic', 'Traffic', controls, this.plot.element, footer, this.status);
  }

  name(place) { return rankName(...this.ranks[place]); }
  height(width) { return Math.min(width, 130 * this.ranks.length); }
  wheelAxes() { return [this.x, this.y]; }

  draw(context) {
    const { x, y, layer: { cells, block } } = this, show = this.byBytes ? size : count;
    x.pixels = y.pixels;
    const value = ([, , transfers, bytes]) => this.byBytes ? bytes : transfers;
    const sorted = [...cells].sort((a, b) => value(a) - value(b)), [least, most] = [0, -1].map(it => value(sorted.at(it)));
    // The scale is logarithmic if the values are far apart.
    const isWide = most > 30 * least, stretch = isWide ? Math.log1p : Number, bottom = isWide ? least : 0;
    const level = cell => (stretch(value(cell)) - stretch(bottom)) / (stretch(most) - stretch(bottom)) || 0;
    const sum = cells.reduce((sum, cell) => sum + value(cell), 0);
    this.scale.replaceChildren(show(bottom), element('i', {}), show(most));
    this.status.textContent = `${show(sum)} in all.` + (isWide ? ' The scale is logarithmic.' : '') +
      (block > 1 ? ` A cell is the sum over ${block} × ${block} ranks.` : '');

    this.drawAxes(context);
    this.plot.clip(context);
    context.fillStyle = colour('idle');
    context.fillRect(x.offset, y.offset, x.pixels, y.pixels);
    const heat = [0, 1, 2].map(stop => channels(`heat-${stop}`)), side = block * x.pixels / x.length;
    const [ink, card] = ['ink', 'card'].map(colour), seam = side > 8 ? 1 : 0;
    context.textAlign = 'center';
    // Where cells are finer than pixels, the highest is drawn last.
    for (const cell of sorted) {
      const [from, to] = cell;
      if (to + block <= x.from || to >= x.to || from + block <= y.from || from >= y.to) continue;
      const at = 2 * level(cell), stop = at < 1 ? 0 : 1;
      context.fillStyle = `rgb(${heat[stop].map((low, it) => low + (heat[stop + 1][it] - low) * (at - stop))})`;
      const [left, top, right, end] = [x.pixel(to), y.pixel(from), x.pixel(to + block), y.pixel(from + block)].map(Math.round);
      context.fillRect(left, top, Math.max(1, right - left - seam), Math.max(1, end - top - seam));
      if (side < 48) continue;
      context.fillStyle = at > 0.9 ? card : ink;
      context.fillText(show(value(cell)), left + side / 2, top + side / 2, side - 6);
    }
  }

  drawAxes(context) {
    const { x, y } = this;
    Object.assign(context, { fillStyle: colour('soft'), textAlign: 'center' });
    context.fillText('to rank', x.offset + x.pixels / 2, 7);
    for (const place of x.ticks(x.offset - 12)[0]) {
      if (x.holds(x.pixel(place + 0.5) + 4 * this.name(place).length)) context.fillText(this.name(place), x.pixel(place + 0.5), y.offset - 9);
    }
    context.rotate(-Math.PI / 2);
    context.fillText('from rank', -y.offset - y.pixels / 2, 6);
    context.rotate(Math.PI / 2);
    context.textAlign = 'right';
    for (const place of y.ticks(x.offset - 12)[0]) context.fillText(this.name(place), x.offset - 6, y.pixel(place + 0.5));
  }

  describe(column, row) {
    const { cells, block } = this.layer, reach = this.x.length / this.x.pixels;
    const outside = (first, at) => Math.max(first - at, at - first - block);
    const away = ([from, to]) => Math.max(outside(from, row), outside(to, column));
    const [cell] = cells.filter(cell => away(cell) < reach).sort((a, b) => away(a) - away(b));
    if (!cell) return;
    const [from, to, transfers, bytes] = cell, last = first => Math.min(first + block, this.ranks.length) - 1;
    const name = it => block > 1 ? `${this.name(it)} to ${this.name(last(it))}` : `${this.name(it)} on ${this.ranks[it][2]}`;
    const facts = [['from rank', name(from)], ['to rank', name(to)], ['count', count(transfers)], ['bytes', count(bytes)]];
    return { title: this.layer.name, facts, box: [[to, to + block], [from, from + block]] };
  }
}

