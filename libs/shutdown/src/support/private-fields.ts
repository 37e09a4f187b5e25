import type { Runtime } from 'node:inspector';

const HOLDER = 'nestjs-drain.private-field';

/**
 * Reads a `#field`, for a library that shows its connection nowhere else. Only the debugger's protocol can do that. The session stays inside this process,
 * opens no port, and answers at once. Returns nothing if there is no such field.
 */
export function readPrivateField(owner: object, field: string): unknown {
  const holder = { owner, value: undefined as unknown };
  const slot = `globalThis[Symbol.for('${HOLDER}')]`;
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  const ask = <T>(method: string, params: object): T | undefined => {
    let answer: T | undefined;
    session.post(method, params, (_error, result) => (answer = result as T));
    return answer;
  };
  Reflect.set(globalThis, Symbol.for(HOLDER), holder);
  session.connect();
  try {
    const found = ask<Runtime.EvaluateReturnType>('Runtime.evaluate', {
      expression: `${slot}?.owner`,
    });
    const members = ask<{ privateProperties?: Runtime.PropertyDescriptor[] }>(
      'Runtime.getProperties',
      {
        objectId: found?.result.objectId,
        ownProperties: true,
      },
    );
    ask('Runtime.callFunctionOn', {
      objectId: members?.privateProperties?.find(({ name }) => name === field)?.value?.objectId,
      functionDeclaration: `function () { ${slot}.value = this; }`,
    });
    return holder.value;
  } finally {
    session.disconnect();
    Reflect.deleteProperty(globalThis, Symbol.for(HOLDER));
  }
}
