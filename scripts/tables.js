// @ts-check
// Writes the manual's table of libraries from each folder's needs.json. test/layout.spec.ts checks it.
import { readFileSync, writeFileSync } from 'node:fs';
import { libraryRows } from './needs.js';

const PAGE = 'docs/integrations.md';
const rows = [['library', 'name', 'tested'], ['-', '-', '-'], ...libraryRows()];
const table = rows.map((cells) => `| ${cells.join(' | ')} |\n`).join('');
writeFileSync(PAGE, readFileSync(PAGE, 'utf8').replace(/^\| library .*\n(\|.*\n)+/m, table));
