// The timeline: a row for each thread of each rank. Where calls or rows are finer than pixels, it draws their shares.

// More arrows than this would hide the calls.
const MOST_ARROWS = 600;

// The least heights in pixels at which a row is drawn as a chart of its shares, and has arrows, and has names.
const CHART_ROW = 6, ARROW_ROW = 4, NAMED_ROW = 13;

class Timeline {
  constructor(data) {
    Object.assign(this, data, unpack(data));
    this.x = new Axis(this.span, 20);
    this.y = new Axis([0, this.lanes.length], Math.min(this.lanes.length, 8));
    this.margins = [16 + 7 * this.lanes.reduce((most, lane) => Math.max(most, lane.name.length), 4), 24];
    this.plot = new Plot(this, 'The calls of each rank over time');
    this.showsArrows = true;
    this.status = note('');
  }

  section() {
    const used = new Set(Object.values(this.functions).map(([, category]) => category));
    const isUsed = (_, category) => used.has(category) || this.gap;
    const legend = this.categories.filter(isUsed).map(name => span('', swatch(name), name));
    const arrows = button('arrows', () => {
      arrows.ariaPressed = this.showsArrows = !this.showsArrows;
      this.plot.redraw();
    });
    arrows.ariaPressed = true;
    const jump = (label, from, to) => button(label, () => (this.x.show(from, to), this.plot.redraw()));
    const controls = [
      span('legend', span('', swatch('idle'), 'outside MPI'), legend),
      this.arrows.length > 0 && span('buttons', arrows),
      this.gap && span('buttons', jump('start', this.span[0], this.gap[0]), jump('end', this.gap[1], this.span[1])),
      this.plot.buttons,
    ];
    const help = 'Scroll to zoom in time, and with Shift or over the ranks’ numbers in ranks. Drag to move.';
    return card('timeline', 'Timeline', controls, this.plot.element, this.status, note(help));
  }

  height() { return Math.min(this.lanes.length * 36, 640); }
  wheelAxes(event) { return [event.shiftKey || event.offsetX < this.x.offset ? this.y : this.x]; }
  get rowHeight() { return this.y.pixels / this.y.length; }
  get isGapVisible() { return this.gap && this.x.from < this.gap[1] && this.x.to > this.gap[0]; }
  get visibleLanes() { return this.lanes.slice(Math.floor(this.y.from), Math.ceil(this.y.to)); }

  // The top and bottom of a lane, in rows.
  band({ row }) {
    const margin = this.rowHeight >= CHART_ROW ? Math.max(0.08, 0.5 / this.rowHeight) : 0;
    return [row + margin, row + 1 - margin];
  }

  draw(context) {
    this.drawShares(context);
    this.drawAxes(context);
    this.plot.clip(context);
    if (this.rowHeight >= CHART_ROW) this.visibleLanes.forEach(lane => this.drawCalls(context, lane));
    const hidden = this.drawArrows(context);
    this.status.textContent = [
      this.isGapVisible && `Single calls are kept for the start and the end. Between them,
        under the dashed line, are the shares of each ${duration(this.interval)}.`,
      hidden > 0 && `Zoom in to see the arrows of ${count(hidden)} messages.`,
    ].filter(Boolean).join(' ') || '\xa0';
  }

  // For each column of pixels and each category, the mean share of some lanes.
  sharesOf(lanes, width) {
    const { from, to, length } = this.x, kinds = this.categories.length, shares = new Float32Array(width * kinds);
    const add = (start, end, category, share) => {
      const left = (start - from) / length * width, right = (end - from) / length * width;
      for (let column = Math.floor(left); column < right; column++) {
        const overlap = Math.min(right, column + 1) - Math.max(left, column);
        shares[column * kinds + category] += overlap * share / lanes.length;
      }
    };
    lanes.forEach(lane => lane.visit(from, to, add));
    return shares;
  }

  drawShares(context) {
    const { x, y } = this, device = pixels => Math.round(pixels * devicePixelRatio), width = device(x.pixels);
    const image = context.createImageData(width, device(y.pixels)), { data } = image;
    const idle = channels('idle'), colours = this.categories.map(channels), kinds = colours.length;
    const line = row => clamp(device(y.pixel(row) - y.offset), -image.height, 2 * image.height);
    let group = [];
    for (const lane of this.visibleLanes) {
      const [top, bottom] = this.band(lane).map(line);
      group.push(lane);
      if (top === bottom) continue; // It shares a line of pixels with the next.
      const isDense = this.isGapVisible || lane.callsIn(x.from, x.to).length > x.pixels / 4;
      const shares = this.sharesOf(group, width), steps = isDense && this.rowHeight >= CHART_ROW ? bottom - top : 1;
      for (let row = Math.max(top, 0); row < Math.min(bottom, image.height); row++) {
        // A chart stacks the categories from the bottom up, and this line of pixels shows one step of that.
        const step = steps > 1 ? bottom - 1 - row : 0;
        for (let column = 0, at = 4 * row * width; column < width; column++, at += 4) {
          let red = idle[0], green = idle[1], blue = idle[2];
          for (let category = 0, level = -step; category < kinds && level < 1; category++) {
            const below = Math.max(level, 0), colour = colours[category];
            level += shares[column * kinds + category] * steps;
            const part = Math.min(level, 1) - below;
            if (part <= 0) continue;
            red += part * (colour[0] - idle[0]);
            green += part * (colour[1] - idle[1]);
            blue += part * (colour[2] - idle[2]);
          }
          data[at] = red, data[at + 1] = green, data[at + 2] = blue, data[at + 3] = 255;
        }
      }
      group = [];
    }
    context.putImageData(image, device(x.offset), device(y.offset));
  }

  drawAxes(context) {
    const { x, y, gap } = this, label = moment(x.to, x.length / 20);
    const [times, step] = x.ticks(context.measureText(label).width + 36);
    context.fillStyle = context.strokeStyle = colour('soft');
    for (const time of times) {
      const left = Math.round(x.pixel(time)), text = moment(time, step, x.to);
      context.fillRect(left, 2, 1, 14);
      if (x.holds(left + 4 + context.measureText(text).width)) context.fillText(text, left + 4, 9);
    }
    context.textAlign = 'right';
    context.fillText('rank', x.offset - 8, 9);
    for (const row of y.ticks(this.rowHeight < NAMED_ROW ? 24 : 0)[0]) {
      context.fillText(this.lanes[row].name, x.offset - 8, y.pixel(row + 0.5));
    }
    if (gap) {
      context.setLineDash([4, 3]);
      context.beginPath();
      gap.forEach(time => context.lineTo(x.pixel(clamp(time, x.from, x.to)), y.offset - 3.5));
      context.stroke();
      context.setLineDash([]);
    }
  }

  // Sets the wide calls apart, and names them.
  drawCalls(context, lane) {
    const { x, y } = this, [top, bottom] = this.band(lane).map(row => y.pixel(row)), least = 5 * x.length / x.pixels;
    const [edge, bad, ink] = ['card', 'bad', 'ink'].map(colour);
    context.textAlign = 'left';
    for (const call of lane.callsIn(x.from, x.to)) {
      const [left, right] = [call.start, call.end].map(time => x.pixel(clamp(time, x.from, x.to)));
      if (call.details.unfinished && call.end <= x.to) {
        context.fillStyle = bad;
        context.fillRect(right - 3, top, 3, bottom - top);
      }
      if (call.end - call.start < least) continue;
      context.fillStyle = edge;
      if (call.start > x.from) context.fillRect(left - 0.5, top, 1, bottom - top);
      if (this.rowHeight < NAMED_ROW || right - left < 30) continue;
      const name = [call.name, call.name.slice(4)].find(it => context.measureText(it).width + 8 < right - left);
      context.fillStyle = call.share < 0.5 ? ink : this.categories[call.category] === 'completion' ? '#2b1c02' : '#fff';
      if (name) context.fillText(name, left + 4, (top + bottom) / 2 + 1);
    }
  }

  // Returns how many it has left out.
  drawArrows(context) {
    const { x, y } = this, isShown = ({ row }) => row + 1 > y.from && row < y.to;
    const isVisible = it => it.start < x.to && it.end > x.from && (isShown(it.from) || isShown(it.to));
    const visible = this.showsArrows ? this.arrows.filter(isVisible) : [];
    this.drawn = visible.length <= MOST_ARROWS && this.rowHeight >= ARROW_ROW ? visible : [];
    context.fillStyle = context.strokeStyle = colour('ink');
    context.globalAlpha = clamp(8 / Math.sqrt(visible.length), 0.3, 0.8);
    for (const arrow of this.drawn) {
      const [x0, y0, x1, y1] = this.ends(arrow), angle = Math.atan2(y1 - y0, x1 - x0);
      context.beginPath();
      context.moveTo(x0, y0);
      context.lineTo(x1, y1);
      context.stroke();
      context.beginPath();
      context.moveTo(x1, y1);
      [-0.4, 0.4].forEach(turn => context.lineTo(x1 - 7 * Math.cos(angle + turn), y1 - 7 * Math.sin(angle + turn)));
      context.fill();
    }
    return visible.length - this.drawn.length;
  }

  // In pixels.
  ends({ start, end, from, to }) {
    return [this.x.pixel(start), this.y.pixel(from.row + 0.5), this.x.pixel(end), this.y.pixel(to.row + 0.5)];
  }

  describe(time, row) {
    const lane = this.lanes[Math.floor(row)], pixel = this.x.length / this.x.pixels;
    const message = this.describeArrow(this.x.pixel(time), this.y.pixel(row), pixel);
    if (message || !lane) return message;
    const away = call => Math.max(call.start - time, time - call.end);
    const [call] = lane.callsIn(time - 2 * pixel, time + 2 * pixel).sort((a, b) => away(a) - away(b));
    if (call) {
      const facts = [['rank', lane.title], ['from', moment(call.start, pixel)], ['for', duration(call.end - call.start)]];
      const box = [[call.start, call.end], this.band(lane)];
      return { title: call.name, facts: [...facts, ...Object.entries(call.details).map(detail)], box };
    }
    if (!this.gap || time < this.gap[0] || time > this.gap[1]) {
      return { title: 'outside MPI', facts: [['rank', lane.title], ['at', moment(time, pixel)]] };
    }
    const number = Math.floor(time / this.interval), start = number * this.interval;
    const shares = this.categories.map((name, category) => [name, lane.share(number, category)]);
    const facts = shares.filter(([, share]) => share).map(([name, share]) => [name, `${Math.round(100 * share)}%`]);
    const title = `${duration(this.interval)} from ${moment(start, this.interval)}`;
    return { title, facts: [['rank', lane.title], ...facts], box: [[start, start + this.interval], this.band(lane)] };
  }

  describeArrow(left, top, pixel) {
    const arrow = this.drawn?.find(arrow => {
      const [x0, y0, x1, y1] = this.ends(arrow), [dx, dy] = [x1 - x0, y1 - y0];
      const along = clamp(((left - x0) * dx + (top - y0) * dy) / (dx * dx + dy * dy), 0, 1);
      return Math.hypot(x0 + along * dx - left, y0 + along * dy - top) < 2;
    });
    return arrow && {
      title: 'message',
      facts: [['from rank', arrow.from.title], ['to rank', arrow.to.title], ['tag', arrow.tag],
        ['bytes', count(arrow.bytes)], ['sent at', moment(arrow.start, pixel)],
        ['received after', duration(arrow.end - arrow.start)]],
    };
  }
}

function detail([name, value]) {
  if (name === 'polling_ns') return ['in them', duration(value)];
  if (name === 'unfinished') return ['unfinished', 'the rank ended in this call'];
  return [name.replace('_', ' '), /bytes|polls/.test(name) ? count(value) : value];
}

