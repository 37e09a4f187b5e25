import 'reflect-metadata';
import fc from 'fast-check';
import { Patches } from './patches';

class Greeter {
  greet(name: string) {
    return name;
  }
}

function patch(greeter: Greeter, mark: string) {
  const patches = new Patches();
  patches.wrap(greeter, 'greet', (greet) => (name) => greet(name) + mark);
  return patches;
}

it('a patch that a tracer has wrapped passes calls through once it is restored', () => {
  const greeter = new Greeter();
  const patches = patch(greeter, ' patched');
  const { greet } = greeter;
  greeter.greet = (name) => `${greet.call(greeter, name)} traced`;
  expect(greeter.greet('Ada')).toBe('Ada patched traced');
  patches.restore();
  expect(greeter.greet('Ada')).toBe('Ada traced');
});

it('apps that patch one object may close in any order, and the last leaves nothing behind', () => {
  const apps = ['a', 'b', 'c', 'd'];
  const orders = fc.shuffledSubarray(apps, { minLength: apps.length });
  fc.assert(
    fc.property(orders, (order) => {
      const greeter = new Greeter();
      const open = new Map(apps.map((app) => [app, patch(greeter, app)]));
      for (const app of order) {
        open.get(app).restore();
        open.delete(app);
        expect(greeter.greet('')).toBe([...open.keys()].join(''));
      }
      expect(Object.hasOwn(greeter, 'greet')).toBe(false);
    }),
    { seed: 1 },
  );
});
