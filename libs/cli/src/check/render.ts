import type { Finding, Place } from './model.js';
import type { CheckResult } from './run-check.js';

const LABELS = { pass: 'ok  ', note: 'note', failure: 'FAIL' };
const INDENT = ' '.repeat(6);

const where = ({ file, line }: Place): string => `${file}:${line}`;

/** Names and commands are the user's text, and must not move the cursor. */
const plain = (line: string): string => line.replace(/\p{Cc}/gu, ' ');

function linesOf(finding: Finding): string[] {
  const { level, container, message, chain = [], fixes = [] } = finding;
  return [
    `${LABELS[level]}  ${where(finding)} ${container}: ${message}`,
    ...chain.map(
      (step, index) =>
        `${INDENT}${index === 0 ? 'runs' : '  ->'} ${step.command}  (${where(step)})`,
    ),
    ...fixes.map(
      (fix, index) =>
        `${INDENT}${index === 0 ? 'Write' : 'Or write'} at ${where(fix)}:  ${fix.text}`,
    ),
  ];
}

export function renderCheck({ pass, findings, skipped, refusals }: CheckResult): string {
  const count = (level: Finding['level']): number =>
    findings.filter((one) => one.level === level).length;
  const verdict = refusals.length > 0 ? 'NOT CHECKED IN FULL' : pass ? 'PASS' : 'FAIL';
  return [
    ...refusals.map((refusal) => `error ${refusal}`),
    ...findings.flatMap(linesOf),
    ...(skipped.length > 0 ? [`Skipped: ${skipped.join('; ')}.`] : []),
    '',
    `${verdict}: ${count('pass')} passed, ${count('failure')} failed, ${count('note')} could not be checked.`,
  ]
    .map(plain)
    .join('\n');
}
