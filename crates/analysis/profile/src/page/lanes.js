// The timeline's data, as timeline.rs has packed it.

const SHARE_ZERO = '#'.charCodeAt(0), SHARE_FULL = 90;

class Lane {
  constructor(packed, timeline) {
    Object.assign(this, packed, { timeline });
    this.name = rankName(this.job, this.rank) + (this.thread ? `.${this.thread}` : '');
    this.title = `${rankName(this.job, this.rank)} on ${this.host}` + (this.thread ? `, thread ${this.thread}` : '');
    let end = 0;
    this.calls = packed.calls.map(([number, pause, length, place]) => {
      const [name, category] = timeline.functions[number], details = timeline.details[place], start = end + pause;
      end = start + length;
      return { name, category, start, end, details, share: details.polls ? details.polling_ns / length : 1 };
    });
  }

  // The calls that reach into a span of time.
  callsIn(from, to) {
    const firstThat = holds => {
      let [low, high] = [0, this.calls.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (holds(this.calls[middle])) high = middle; else low = middle + 1;
      }
      return low;
    };
    return this.calls.slice(firstThat(call => call.end > from), firstThat(call => call.start >= to));
  }

  // The part of the interval with this number that was spent in a category.
  share(interval, category) {
    const place = (interval - this.first_interval) * this.timeline.categories.length + category;
    return (this.shares.charCodeAt(place) - SHARE_ZERO) / SHARE_FULL || 0;
  }

  // Calls `add(start, end, category, share)` for all the time in MPI within a span.
  visit(from, to, add) {
    const { gap, interval, categories } = this.timeline, [gapFrom, gapTo] = gap ?? [to, to];
    for (const [low, high] of [[from, Math.min(to, gapFrom)], [Math.max(from, gapTo), to]]) {
      for (const { start, end, category, share } of low < high ? this.callsIn(low, high) : []) {
        add(Math.max(start, low), Math.min(end, high), category, share);
      }
    }
    const [low, high] = [Math.max(from, gapFrom), Math.min(to, gapTo)];
    for (let number = Math.floor(low / interval); low < high && number * interval < high; number++) {
      for (let category = 0; category < categories.length; category++) {
        const share = this.share(number, category);
        if (share) add(Math.max(number * interval, low), Math.min((number + 1) * interval, high), category, share);
      }
    }
  }
}

// The lanes in the order of their ranks, each with its row, and the arrows between them.
function unpack(timeline) {
  const numbered = timeline.lanes.map(packed => new Lane(packed, timeline));
  const lanes = [...numbered].sort((a, b) => a.job - b.job || a.rank - b.rank || a.thread - b.thread);
  lanes.forEach((lane, row) => lane.row = row);
  let start = 0;
  const arrows = timeline.arrows.map(([from, pause, to, length, tag, bytes]) => {
    start += pause;
    return { from: numbered[from], to: numbered[to], start, end: start + length, tag, bytes };
  });
  return { lanes, arrows };
}

