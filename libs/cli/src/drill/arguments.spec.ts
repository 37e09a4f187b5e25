import { parseArguments, type Drill } from './arguments';

const parse = (options: string) =>
  parseArguments(`drill ${options} -- node main.js --help`.split(' ')) as Drill;

it('reads URLs as people type them, and leaves the command alone', () => {
  const drill = parse('--url localhost:3000 --url HTTP://[::1]:1/a --ready /readyz --method post');
  expect(drill.urls.map(String)).toEqual(['http://localhost:3000/', 'http://[::1]:1/a']);
  expect(drill).toMatchObject({
    command: ['node', 'main.js', '--help'],
    ready: 'http://localhost:3000/readyz',
    method: 'POST',
    lagMs: 0,
    windowMs: 30_000,
  });
});

it('reads methods as people write them, and needs no URL for a worker', () => {
  expect(parse('--ready up --allow Mailer.send(),Cache#warm, --allow A.prototype.b')).toMatchObject(
    {
      urls: [],
      allow: ['Mailer.send', 'Cache.warm', 'A.b'],
    },
  );
});

// These are only parsed: nothing is sent.
it.each([
  ['--url http://app.invalid/', 'not loopback'],
  ['--url http://127.0.0.1.invalid/', 'not loopback'],
  ['--url http://localhost@app.invalid/', 'not loopback'],
  ['--url localhost --ready http://app.invalid/', '--ready names app.invalid'],
  ['--url ftp://localhost/', 'not an HTTP URL'],
  ['--url localhost --lag-ms 5s', 'Write 5000'],
  ['--url localhost --window-ms 30', 'is in milliseconds'],
  ['--url localhost --lag-ms 40000', 'must be less than --window-ms'],
  ['--url localhost --rate fast', '--rate (fast)'],
  ['--url localhost --signal STOPP', "not a signal's name"],
  ['--url localhost --header secret', 'A --header is not valid'],
  ['--url localhost --header a:b\r\nc:d', 'A --header is not valid'],
  ['--url localhost --allow Mailer', 'Write it as Class.method'],
  ['--ready up --lag-ms 500', '--lag-ms is for requests'],
  ['--ready /readyz', 'Give the whole URL'],
  ['--url localhost node', 'after "--"'],
  ['--url localhost --lag 5', "Unknown option '--lag'"],
])('refuses %j', (options, message) => {
  expect(() => parse(options)).toThrow(message);
});

it.each([[['PORT=1', 'node', 'main.js']], [['node main.js']]])(
  'says that %j needs a shell',
  (command) => {
    expect(() => parseArguments(['drill', '--url', 'localhost', '--', ...command])).toThrow(
      'No shell runs',
    );
  },
);
