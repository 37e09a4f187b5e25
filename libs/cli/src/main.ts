#!/usr/bin/env node
import { HELP, parseArguments, type Drill } from './drill/arguments.js';
import { render } from './drill/render.js';
import { runDrill } from './drill/run-drill.js';
import { judge } from './drill/verdict.js';

const PASS = 0;
const FAILURE = 1;
const WRONG_USE = 2;

async function main(argv: string[]): Promise<number> {
  let drill: Drill | 'help';
  try {
    drill = parseArguments(argv);
  } catch (error) {
    console.error(`nestjs-drain: ${(error as Error).message}\nSee nestjs-drain drill --help.`);
    return WRONG_USE;
  }
  if (drill === 'help') {
    console.log(HELP.trimEnd());
    return PASS;
  }

  // Progress goes to standard error, so that a pipe gets the result alone.
  const verdict = judge(drill, await runDrill(drill, (text) => console.error(text)));
  const hasColour = process.stdout.isTTY && !process.env.NO_COLOR;
  console.log(drill.json ? JSON.stringify(verdict, null, 2) : `\n${render(verdict, hasColour)}`);
  return verdict.pass ? PASS : FAILURE;
}

main(process.argv.slice(2)).then(
  (code) => (process.exitCode = code),
  (error: unknown) => {
    console.error(`nestjs-drain: ${(error as Error).message}`);
    process.exitCode = FAILURE;
  },
);
