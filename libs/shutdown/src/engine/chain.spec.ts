import fc from 'fast-check';
import { Chain } from './chain';

it('holds the same members as a Set, in the same order', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(5), { maxLength: 40 }), (toggles) => {
      const members = Array.from({ length: 6 }, (_, id) => ({ id }));
      const chain = new Chain();
      const model = new Set();
      for (const id of toggles) {
        if (model.delete(id)) chain.delete(members[id]);
        else {
          model.add(id);
          chain.add(members[id]);
        }
        expect([...chain].map((member) => member.id)).toEqual([...model]);
        expect(chain.size).toBe(model.size);
      }
    }),
    { seed: 20_261_225 },
  );
});
