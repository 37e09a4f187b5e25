#!/usr/bin/env node
import { CHECK_HELP, parseCheckArguments } from './check/arguments.js';
import { renderCheck } from './check/render.js';
import { runCheck } from './check/run-check.js';
import { HELP, parseArguments } from './drill/arguments.js';
import { render } from './drill/render.js';
import { runDrill } from './drill/run-drill.js';
import { judge } from './drill/verdict.js';

const PASS = 0;
const FAILURE = 1;
const WRONG_USE = 2;

/** Returns the arguments, or else the exit code once it has printed the help or what is wrong. */
function read<T extends object>(name: string, help: string, parse: () => T | 'help'): T | number {
  try {
    const parsed = parse();
    if (parsed !== 'help') return parsed;
    console.log(help.trimEnd());
    return PASS;
  } catch (error) {
    console.error(`nestjs-drain: ${(error as Error).message}\nSee nestjs-drain ${name} --help.`);
    return WRONG_USE;
  }
}

async function check(argv: string[]): Promise<number> {
  const options = read('check', CHECK_HELP, () => parseCheckArguments(argv));
  if (typeof options === 'number') return options;
  const result = await runCheck(options);
  console.log(options.json ? JSON.stringify(result, null, 2) : renderCheck(result));
  if (result.refusals.length > 0) return WRONG_USE;
  return result.pass ? PASS : FAILURE;
}

async function drill(argv: string[]): Promise<number> {
  const options = read('drill', HELP, () => parseArguments(argv));
  if (typeof options === 'number') return options;
  // Progress goes to standard error, so that a pipe gets the result alone.
  const verdict = judge(options, await runDrill(options, (text) => console.error(text)));
  const hasColour = process.stdout.isTTY && !process.env.NO_COLOR;
  console.log(options.json ? JSON.stringify(verdict, null, 2) : `\n${render(verdict, hasColour)}`);
  return verdict.pass ? PASS : FAILURE;
}

const argv = process.argv.slice(2);
(argv[0] === 'check' ? check(argv.slice(1)) : drill(argv)).then(
  (code) => (process.exitCode = code),
  (error: unknown) => {
    console.error(`nestjs-drain: ${(error as Error).message}`);
    process.exitCode = FAILURE;
  },
);
