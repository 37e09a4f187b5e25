// A change to these snapshots is a change to what users may rely on for good. Only add to them.
import { execFileSync } from 'node:child_process';
import ts from 'typescript';

/** The declarations of an entry's exports, and of each type of this package that they mention. */
function declarations(entry: string) {
  const program = ts.createProgram([entry], { module: ts.ModuleKind.NodeNext, types: [] });
  const checker = program.getTypeChecker();
  const resolve = (symbol: ts.Symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const exported = checker.getExportsOfModule(
    checker.getSymbolAtLocation(program.getSourceFile(entry)),
  );
  const found = new Set(exported.map((symbol) => resolve(symbol).declarations[0]));

  const visit = (node: ts.Node) => {
    const name = ts.isTypeReferenceNode(node) && node.typeName;
    const [declaration] = name
      ? (resolve(checker.getSymbolAtLocation(name)).declarations ?? [])
      : [];
    if (
      declaration &&
      ts.isSourceFile(declaration.parent) &&
      !declaration.parent.fileName.includes('node_modules')
    )
      found.add(declaration);
    node.forEachChild(visit);
  };
  found.forEach(visit);
  const printer = ts.createPrinter({ removeComments: true });
  const printed = [...found].map((node) =>
    printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/^export /, ''),
  );
  return [
    `exports: ${exported
      .map(({ name }) => name)
      .sort()
      .join(', ')}`,
    ...printed.sort(),
  ].join('\n\n');
}

it.each(['shutdown', 'testing'])('the types of libs/%s', (library) => {
  expect(
    declarations(`dist/esm/${library === 'shutdown' ? 'index' : library}.d.ts`),
  ).toMatchSnapshot();
});

it('the types of nestjs-drain/integration', () => {
  expect(declarations('dist/esm/integration.d.ts')).toMatchSnapshot();
});

it("the drill's flags", () => {
  const help = execFileSync('dist/cli/main.js', ['--help'], { encoding: 'utf8' });
  expect(help.match(/(?<=^ {2})--[\w-]+/gm)).toMatchSnapshot();
});
