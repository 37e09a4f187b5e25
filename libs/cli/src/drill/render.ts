import { stripVTControlCharacters } from 'node:util';
import { isSuccess, RACE_MS } from './judge-requests.js';
import type { Verdict } from './verdict.js';

const BAR_WIDTH = 24;
const LINE_WIDTH = 78;
const COLOURS = { good: 32, bad: 31, faint: 2 };

type Paint = (colour: keyof typeof COLOURS, text: string) => string;

export function render(verdict: Verdict, hasColour: boolean): string {
  const paint: Paint = (colour, text) =>
    hasColour ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text;
  const { exit, windowMs, pass, checked, failures, notes } = verdict;
  const share = Math.round((100 * exit.durationMs) / windowMs);
  const stillOpen = verdict.report?.stillOpen;
  const answers = requests(verdict, paint);
  return [
    `Timeline from ${verdict.signal}`,
    ...timeline(verdict, paint),
    '',
    ...(answers.length > 0 ? ['Requests', ...answers, ''] : []),
    `Ended with ${exit.signal ?? `code ${exit.code}`} after ${exit.durationMs} ms`,
    ...(stillOpen ? wrap(`Still open at the exit: ${stillOpen.items.join(', ')}`, '') : []),
    `Used ${share}% of the ${windowMs} ms window`,
    '',
    pass ? paint('good', 'PASS') : paint('bad', 'FAIL'),
    ...wrap(`Checked ${new Intl.ListFormat('en-GB').format(checked)}.`, '  '),
    ...notes.flatMap((note) => wrap(note, '  ')),
    ...failures.flatMap(({ cause, fix }) => [
      ...wrap(cause, '  - '),
      ...wrap(`Fix: ${fix}`, '    '),
    ]),
    '',
  ].join('\n');
}

function timeline({ report, exit }: Verdict, paint: Paint): string[] {
  const rows: { name: string; durationMs: number; ok: boolean }[] = (report?.phases ?? []).map(
    ({ name, durationMs, drains }) => ({
      name,
      durationMs,
      ok: drains.every(({ status }) => status === 'done'),
    }),
  );
  // Whatever the phases do not account for came before them, unless it is only rounding.
  const delayMs = rows.reduce((left, row) => left - row.durationMs, report?.durationMs ?? 0);
  if (delayMs >= RACE_MS) rows.unshift({ name: 'delay', durationMs: delayMs, ok: true });
  if (!report) rows.push({ name: 'until exit', durationMs: exit.durationMs, ok: true });

  const scale = BAR_WIDTH / Math.max(1, exit.durationMs);
  let atMs = 0;
  return rows.map(({ name, durationMs, ok }) => {
    const from = Math.min(BAR_WIDTH - 1, Math.round(atMs * scale));
    const width = Math.min(BAR_WIDTH - from, Math.max(1, Math.round(durationMs * scale)));
    atMs += durationMs;
    const track = (length: number): string => paint('faint', '·'.repeat(length));
    const bar =
      track(from) + paint(ok ? 'good' : 'bad', '█'.repeat(width)) + track(BAR_WIDTH - from - width);
    return `  ${name.padEnd(12)}${bar}${`${durationMs} ms`.padStart(10)}${ok ? '' : ' !'}`;
  });
}

function requests({ requests: { outcomes, uncounted } }: Verdict, paint: Paint): string[] {
  const row = (outcome: string, count: number): string =>
    `  ${outcome.padEnd(14)}${String(count).padStart(6)}`;
  return [
    ...Object.entries(outcomes).map(([outcome, count]) =>
      paint(isSuccess(outcome) ? 'good' : 'bad', row(outcome, count)),
    ),
    ...Object.entries(uncounted).map(([outcome, count]) =>
      paint('faint', `${row(outcome, count)}  last ${RACE_MS} ms, not counted`),
    ),
  ];
}

/** The text may quote the app's output, which must not steer the terminal. */
function wrap(text: string, prefix: string): string[] {
  const plain = stripVTControlCharacters(text).replace(/\p{Cc}/gu, ' ');
  const lines =
    plain.match(new RegExp(`\\S.{0,${LINE_WIDTH - prefix.length - 1}}(?=\\s|$)|\\S+`, 'g')) ?? [];
  return lines.map((line, index) => (index === 0 ? prefix : ' '.repeat(prefix.length)) + line);
}
