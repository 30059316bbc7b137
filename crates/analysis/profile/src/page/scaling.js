// A scaling study: its table, and a curve over the numbers of ranks.

// Each has a name, a run's value, the value if scaling were perfect, and how to show one.
const MEASURES = [
  ['speed-up', run => run.speedup, (run, first) => run.ranks / first.ranks, value => value?.toFixed(2) ?? '∞'],
  ['time', run => run.seconds, (run, first) => first.seconds * first.ranks / run.ranks, seconds],
  ['efficiency', run => run.efficiency, () => 1, value => value == null ? '∞' : percent(value)],
];

// Both axes are logarithmic, so perfect scaling is a straight line. Values grow upwards.
class ScalingCurve {
  constructor(runs) {
    Object.assign(this, { first: runs[0], runs: [...runs].sort((a, b) => a.ranks - b.ranks), margins: [64, 8] });
    this.x = ScalingCurve.axis(runs.map(run => Math.log2(run.ranks)));
    this.choose(0);
    this.plot = new Plot(this, 'Each run beside perfect scaling');
  }

  static axis(values) {
    const [least, most] = [Math.min(...values), Math.max(...values)], room = Math.max(0.25, (most - least) / 8);
    return new Axis([least - room, most + room], 0.25);
  }

  choose(index) {
    const [, value, ideal, show] = MEASURES[index];
    const points = of => this.runs.map(run => ({ run, value: of(run, this.first) })).filter(it => it.value > 0)
      .map(it => ({ ...it, x: Math.log2(it.run.ranks), y: -Math.log2(it.value) }));
    Object.assign(this, { show, points: points(value), ideal: points(ideal) });
    const heights = [...this.points, ...this.ideal].map(point => point.y);
    this.y = ScalingCurve.axis(heights.length ? heights : [0]);
  }

  section() {
    const controls = choice(MEASURES.map(([name]) => name), index => (this.choose(index), this.plot.redraw()));
    return card('curve', 'Beside perfect scaling', controls, this.plot.element,
      note('The numbers of ranks are below. The dashed line is perfect scaling from the first run. Both axes are logarithmic.'));
  }

  height(width) { return clamp(width / 2, 240, 360); }
  wheelAxes() { return []; }

  draw(context) {
    const { x, y } = this, right = x.offset + x.pixels;
    y.pixels -= 20;
    Object.assign(context, { fillStyle: colour('soft'), strokeStyle: colour('line'), textAlign: 'right' });
    const step = y.length < 2 ? 0.25 : Math.ceil(y.length / 8);
    for (let at = Math.ceil(y.from / step) * step; at < y.to; at += step) {
      context.fillText(this.show(2 ** -at), x.offset - 8, y.pixel(at));
      this.line(context, [[x.offset, y.pixel(at)], [right, y.pixel(at)]]);
    }
    context.textAlign = 'center';
    let free = 0;
    for (const { ranks } of this.runs) {
      const at = x.pixel(Math.log2(ranks)), half = context.measureText(count(ranks)).width / 2 + 4;
      if (at - half < free) continue;
      context.fillText(count(ranks), at, y.offset + y.pixels + 12);
      free = at + half;
    }
    const pixels = points => points.map(point => [x.pixel(point.x), y.pixel(point.y)]);
    context.strokeStyle = colour('soft');
    context.setLineDash([5, 4]);
    this.line(context, pixels(this.ideal));
    context.setLineDash([]);
    Object.assign(context, { strokeStyle: colour('point-to-point'), fillStyle: colour('point-to-point'), lineWidth: 2 });
    this.line(context, pixels(this.points));
    for (const [left, top] of pixels(this.points)) {
      context.beginPath();
      context.arc(left, top, 4, 0, 2 * Math.PI);
      context.fill();
    }
  }

  line(context, pixels) {
    context.beginPath();
    pixels.forEach(pixel => context.lineTo(...pixel));
    context.stroke();
  }

  describe(at) {
    const away = run => Math.abs(Math.log2(run.ranks) - at), [run] = [...this.runs].sort((a, b) => away(a) - away(b));
    return { title: `${count(run.ranks)} ranks`, facts: MEASURES.map(([name, value, , show]) => [name, show(value(run))]) };
  }
}

function scalingSection({ runs }) {
  const capital = name => name[0].toUpperCase() + name.slice(1);
  const share = (run, name) => run[`${name}_seconds`] / run.seconds || 0;
  const measure = ([name, value, , show]) => [capital(name), run => show(value(run)), value];
  const columns = [
    column('Ranks', run => run.ranks, count),
    ...[1, 0, 2].map(index => measure(MEASURES[index])),
    ['', run => bar(...TIME_PARTS.map(([name, hue]) => [hue, share(run, name)]))],
    ...TIME_PARTS.map(([name]) => column(capital(name), run => share(run, name), percent)),
  ];
  const legend = span('legend', TIME_PARTS.map(([name, hue]) => span('', swatch(hue), name)));
  const help = 'Speed-up and efficiency are relative to the first run. The shares of the time are means over the ranks.';
  const shared = runs.filter(run => run.is_oversubscribed).map(run => run.ranks).join(', ');
  return card('scaling', 'Scaling', legend, table(columns, runs), note(help),
    shared ? note(`Ranks shared cores in the runs with ${shared}, so those times include waiting for a core.`) : null);
}

