// The heading, the tables, and the page as a whole.

function heading({ command, status, sections: { profile, simulation, scaling } }) {
  const fact = (label, value, className = '') => element('div', {}, span('soft', label), element('b', { className }, value));
  const facts = [fact('Exit status', status, status ? 'bad' : 'good')];
  if (profile) {
    const { ranks, in_mpi, outside_mpi, functions } = profile, longest = ranks.reduce((a, it) => Math.max(a, it.seconds), 0);
    facts.push(
      fact(profile.is_simulated ? 'Predicted time' : 'Time', seconds(simulation?.predicted_seconds ?? longest)),
      fact('Ranks', count(ranks.length)),
      fact('Hosts', count(new Set(ranks.map(rank => rank.host)).size)),
      fact('Calls', count(functions.reduce((sum, it) => sum + it.calls, 0))),
      fact('In MPI', percent(in_mpi.mean_seconds / (in_mpi.mean_seconds + outside_mpi.mean_seconds))),
      fact('Waiting for late ranks', percent(in_mpi.waiting_seconds / (in_mpi.mean_seconds + outside_mpi.mean_seconds))),
      fact('Imbalance outside MPI', outside_mpi.imbalance.toFixed(2)),
      ...(profile.gpu ?? []).map(({ way, bytes }) => fact(`GPU memory ${way}`, size(bytes))),
    );
  }
  if (scaling?.runs.length) {
    const fastest = scaling.runs.reduce((best, run) => run.seconds < best.seconds ? run : best);
    facts.push(fact('Runs', count(scaling.runs.length)), fact('Least time', seconds(fastest.seconds)),
      fact('With ranks', count(fastest.ranks)));
  }
  const kind = span('soft', scaling ? `A scaling study, in ${scaling.is_simulated ? 'predicted' : 'measured'} time`
    : profile?.is_simulated ? 'A simulated MPI job' : 'An MPI job');
  return element('header', {}, kind, element('h1', {}, command), element('div', { className: 'facts' }, facts),
    profile?.oversubscribed_hosts.length > 0 && element('p', { className: 'bad' },
      `Ranks shared cores on ${profile.oversubscribed_hosts.join(', ')}, so the times include waiting for a core.`));
}

const column = (title, key, show) => [title, row => key(row) >= 0 ? show(key(row)) : '', row => key(row) || 0];

function callsSection({ in_mpi, outside_mpi, functions, ranks }) {
  const whole = in_mpi.mean_seconds + outside_mpi.mean_seconds;
  const columns = [
    ['Function', row => span(row.calls ? 'name' : 'soft', row.name), row => row.name],
    ['', row => bar([row.category, row.mean_seconds / whole || 0])],
    column('Share', row => row.mean_seconds / whole, percent),
    column('Mean time', row => row.mean_seconds, seconds),
    column('Waiting', row => row.waiting_seconds, seconds),
    column('Calls', row => row.calls, count),
    column('Per call', row => row.mean_seconds * ranks.length / row.calls, seconds),
    column('Bytes', row => row.bytes || NaN, size),
    column('Least', row => row.least_seconds, seconds),
    column('Most', row => row.most_seconds, seconds),
    ['In rank', row => rankName(row.most_in.job, row.most_in.rank)],
    column('Imbalance', row => row.imbalance, value => value.toFixed(2)),
  ];
  const rows = [{ ...outside_mpi, name: 'outside MPI', category: 'soft' }, ...functions];
  const help = 'Times are those of one rank, and calls and bytes the sums over all. Imbalance is the most over the mean.';
  return card('calls', 'Calls', null, table(columns, rows), note(help));
}

function sitesSection({ in_mpi, outside_mpi, sites }) {
  const whole = in_mpi.mean_seconds + outside_mpi.mean_seconds;
  const rest = row => Math.max(0, row.mean_seconds - row.waiting_seconds);
  const columns = [
    ['Function', row => span('name', row.name), row => row.name],
    ['Called at', row => span('name place', row.at), row => row.at],
    ['', row => bar(['bad', row.waiting_seconds / whole || 0], [row.category, rest(row) / whole || 0])],
    column('Share', row => row.mean_seconds / whole, percent),
    column('Mean time', row => row.mean_seconds, seconds),
    column('Waiting', row => row.waiting_seconds, seconds),
    ['For rank', row => row.late_rank ? rankName(row.late_rank.job, row.late_rank.rank) : ''],
    column('Transferring', rest, seconds),
  ];
  const help = 'A call waits until the last rank that it needs has started its part. The rest is transferring and other work.';
  return card('sites', 'Call sites', span('legend', span('', swatch('bad'), 'waiting')), table(columns, sites), note(help));
}

// Where a rank's time goes, and the colour of each part.
const TIME_PARTS = Object.entries({ computing: 'one-sided', transferring: 'point-to-point', waiting: 'completion' });

function simulationSection(result) {
  const time = name => result[`${name}_seconds`], share = name => time(name) / result.predicted_seconds || 0;
  const entry = ([name, hue]) => span('', swatch(hue), `${name} ${seconds(time(name))} (${percent(share(name))})`);
  const joules = value => `${Number(value.toPrecision(4))} J`;
  const energy = it => `Energy: ${joules(it.joules)}, of which hosts ${joules(it.hosts_joules)} and links ${joules(it.links_joules)}`;
  const columns = [
    ['Busiest links', link => link.name],
    ['', link => bar(['point-to-point', link.utilization])],
    ['Utilization', link => percent(link.utilization)],
    ['Bytes', link => size(link.bytes)],
  ];
  const summary = span('soft', `${seconds(result.predicted_seconds)} predicted, with ${count(result.messages)} messages`);
  return card('simulation', 'Simulation', summary, bar(...TIME_PARTS.map(([name, hue]) => [hue, share(name)])),
    span('legend', TIME_PARTS.map(entry)),
    Boolean(result.energy) && element('p', {}, energy(result.energy)),
    result.busiest_links.length > 0 && element('p', {}, table(columns, result.busiest_links)));
}

// Any other section: what was printed for it, and its JSON.
function findingsSection(name, section, text) {
  const json = element('pre', {}, JSON.stringify(section, null, 2)), title = name[0].toUpperCase() + name.slice(1);
  const content = text ? [element('pre', {}, text), element('details', {}, element('summary', {}, 'As JSON'), json)] : [json];
  return card(name, title, null, content);
}

function showPage(data) {
  const { profile, simulation, scaling, ...findings } = data.sections, { timeline, traffic } = data.drawings ?? {};
  document.title = `${data.command} · mpiexec`;
  document.body.append(heading(data), element('main', {},
    Object.entries(findings).map(([name, section]) => findingsSection(name, section, data.texts[name])),
    scaling?.runs.length > 0 && [scalingSection(scaling), new ScalingCurve(scaling.runs).section()],
    timeline && new Timeline(timeline).section(),
    profile && callsSection(profile),
    profile?.sites.length > 0 && sitesSection(profile),
    traffic?.layers.length > 0 && new Matrix(traffic).section(),
    simulation && simulationSection(simulation),
    !profile && !scaling && note('No rank has recorded anything.')));
}

showPage(JSON.parse(document.getElementById('data').textContent));
