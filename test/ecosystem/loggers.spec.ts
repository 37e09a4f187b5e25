import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeSink } from '../conformance/roles';
import { tempFolder } from '../support/apps';

for (const name of ['winston', 'pino']) {
  describeSink(name, {
    builtIn: name,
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
