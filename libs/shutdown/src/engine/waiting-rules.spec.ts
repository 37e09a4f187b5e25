import { allowanceFor, looksLikeLoopWait, type Facts, type MethodFacts } from './waiting-rules';

const IN_A_DEPLOY: Omit<Facts, 'kind'> = {
  ending: 'deploy',
  awaitsCallsAsWork: false,
  origin: 'before the hooks',
  isOld: false,
  keepsComingBack: false,
  looksLikeLoopWait: false,
  beganWithEndedStream: false,
  isBesideCutWork: false,
};
const AS_WORK = { awaitsCallsAsWork: true };

// prettier-ignore
it.each<[Facts['kind'], Partial<Facts>, string, string, string]>([
  // kind            facts                                       before hooks   after hooks  if left
  ['work',            {},                                         'all',         'all',       'fault'],
  ['work',            { isOld: true, keepsComingBack: true },     'all',         'all',       'fault'],
  ['socket handler',  { isOld: true },                            'all',         'all',       'fault'],
  ['request handler', {},                                         'all',         'all',       'fault'],
  ['request handler', { isOld: true },                            'lingerMs',    'lingerMs',  'named'],
  ['open-ended',      {},                                         'lingerMs',    'lingerMs',  'named'],
  ['event listener',  {},                                         'all',         'all',       'fault'],
  ['event listener',  { origin: 'boot' },                         'nothing',     'nothing',   'nothing'],
  ['event listener',  { keepsComingBack: true },                  'lingerMs',    'lingerMs',  'named'],
  ['event listener',  { looksLikeLoopWait: true },                'nothing',     'lingerMs',  'named'],
  ['provider call',   {},                                         'while young', 'all',       'fault'],
  ['provider call',   { origin: 'hook' },                         'while young', 'all',       'fault'],
  ['provider call',   { origin: 'later' },                        'while young', 'all',       'fault'],
  ['provider call',   { origin: 'boot' },                         'nothing',     'nothing',   'nothing'],
  ['provider call',   { origin: 'signal listener' },              'nothing',     'nothing',   'nothing'],
  ['provider call',   { origin: 'alone in the hooks' },           'nothing',     'nothing',   'named'],
  ['provider call',   { looksLikeLoopWait: true },                'nothing',     'lingerMs',  'named'],
  ['provider call',   { isOld: true },                            'while young', 'lingerMs',  'named'],
  ['provider call',   { keepsComingBack: true },                  'while young', 'lingerMs',  'named'],
  ['provider call',   { beganWithEndedStream: true },             'while young', 'lingerMs',  'named'],
  ['provider call',   { isBesideCutWork: true },                  'while young', 'lingerMs',  'named'],
  ['provider call',   { ending: 'close' },                        'nothing',     'nothing',   'nothing'],
  ['provider call',   { ending: 'interrupt' },                    'nothing',     'nothing',   'nothing'],
  ['provider call',   { ...AS_WORK, ending: 'close' },            'all',         'all',       'fault'],
  ['provider call',   { ...AS_WORK, isOld: true },                'all',         'all',       'fault'],
  ['provider call',   { ...AS_WORK, keepsComingBack: true },      'lingerMs',    'lingerMs',  'named'],
  ['provider call',   { ...AS_WORK, looksLikeLoopWait: true },    'nothing',     'lingerMs',  'named'],
  ['outgoing',        {},                                         'nothing',     'lingerMs',  'named'],
  ['outgoing',        { ending: 'close' },                        'nothing',     'nothing',   'nothing'],
  ['store use',       {},                                         'nothing',     'all',       'fault'],
  ['store use',       { origin: 'boot' },                         'nothing',     'nothing',   'nothing'],
  ['store use',       { keepsComingBack: true },                  'nothing',     'lingerMs',  'named'],
  ['store use',       { isOld: true },                            'nothing',     'lingerMs',  'named'],
  ['store queue',     { isOld: true },                            'nothing',     'all',       'fault'],
  ['store queue',     { ending: 'close' },                        'nothing',     'briefly',   'fault'],
  ['store queue',     { isBesideCutWork: true },                  'nothing',     'briefly',   'fault'],
  ['signal listener', {},                                         'nothing',     'all',       'fault'],
  ['event stream',    {},                                         'nothing',     'nothing',   'nothing'],
  ['abandoned',       {},                                         'nothing',     'nothing',   'nothing'],
])('%s with %j gets %s before the hooks and %s after them, and is then: %s', (kind, facts, beforeHooks, afterHooks, ifLeft) =>
  expect(allowanceFor({ ...IN_A_DEPLOY, kind, ...facts })).toEqual({ beforeHooks, afterHooks, ifLeft }),
);

it.each<[string, Partial<MethodFacts>, boolean]>([
  ['the long poll of a loop from the boot', { outlastedBoot: true }, true],
  ['several such polls', { outlastedBoot: true, callsOverlap: true }, true],
  ['a pause that the loop first came to later', { providerHasLoop: true }, true],
  ['the work between two pauses', { providerHasLoop: true, runningShare: 0.3 }, false],
  ['a batch', { providerHasLoop: true, callsOverlap: true }, false],
  ['a backlog that a library hands over', {}, false],
  ['a busy listener', { kind: 'event listener', outlastedBoot: true, callsOverlap: true }, false],
])("%s looks like a loop's wait: %j is %s", (_what, facts, expected) => {
  const usual = {
    runningShare: 0.9,
    outlastedBoot: false,
    callsOverlap: false,
    providerHasLoop: false,
  };
  expect(looksLikeLoopWait({ kind: 'provider call', ...usual, ...facts })).toBe(expected);
});
