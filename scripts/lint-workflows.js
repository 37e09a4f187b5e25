// @ts-check
import { ensureProgram } from './programs.js';
import { run } from './run.js';

run(ensureProgram('actionlint'), ['.github/workflows/ci.yml']);
