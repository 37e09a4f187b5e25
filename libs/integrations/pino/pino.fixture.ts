import { appendFile } from 'node:fs/promises';
import { Logger as PinoLogger, LoggerModule } from 'nestjs-pino';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { sink, Chatter } from '../../../test/fixtures/roles.js';

const config = optionsOf('file');

let batch = '';
// As those for log services do, it sends in batches.
const stream = {
  write: (line) => (batch += line),
  flush: (done) => appendFile(config.file, batch).then(done),
};
void sink({
  imports: [LoggerModule.forRoot({ pinoHttp: { stream } })],
  providers: [Chatter],
  prepare: (app) => app.useLogger(app.get(PinoLogger)),
  close: () =>
    (stream.write = () => {
      throw new Error('closed');
    }),
});
