import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '../support/apps';
import { describeSink } from './roles';

/** A logger is a sink that must also get the summary. Its fixture has its name, and logs to `config.file`. */
export function describeLogger(name: string) {
  describeSink(name, {
    builtIn: name,
    fixture: name,
    lastLines: /line 1 [^]*line 2000 [^]*Shutdown incomplete.*\n$/,
    async setUp() {
      const file = join(tempFolder(), 'app.log');
      return {
        config: { file },
        received: () => (existsSync(file) ? readFileSync(file, 'utf8') : ''),
      };
    },
  });
}
