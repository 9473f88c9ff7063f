// Prints what go/parser finds in each file named on standard input, for symbols_agreement.py.
package main

import (
	"bufio"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
)

// lastName gives the name that an expression ends in, without pointers and type arguments, or nil.
func lastName(expression ast.Expr) *ast.Ident {
	switch node := expression.(type) {
	case *ast.Ident:
		return node
	case *ast.SelectorExpr:
		return node.Sel
	case *ast.StarExpr:
		return lastName(node.X)
	case *ast.IndexExpr:
		return lastName(node.X)
	case *ast.IndexListExpr:
		return lastName(node.X)
	}
	return nil
}

func items(positions *token.FileSet, file *ast.File) [][]any {
	found := [][]any{}
	line := func(position token.Pos) int { return positions.PositionFor(position, false).Line }
	for _, declaration := range file.Decls {
		owner := ""
		ast.Inspect(declaration, func(each ast.Node) bool {
			switch node := each.(type) {
			case *ast.FuncDecl:
				name := node.Name.Name
				if node.Recv != nil {
					name = lastName(node.Recv.List[0].Type).Name + "." + name
				}
				found = append(found, []any{"definitions", name, line(node.Name.Pos()), line(node.End())})
				owner = name + "."
			case *ast.TypeSpec:
				found = append(found, []any{"definitions", owner + node.Name.Name, line(node.Pos()), line(node.End())})
			case *ast.CallExpr:
				if name := lastName(node.Fun); name != nil {
					found = append(found, []any{"calls", name.Name, line(name.Pos()), 0})
				}
			}
			return true
		})
	}
	return found
}

func main() {
	found := map[string][][]any{}
	for paths := bufio.NewScanner(os.Stdin); paths.Scan(); {
		positions := token.NewFileSet()
		if file, err := parser.ParseFile(positions, paths.Text(), nil, 0); err == nil {
			found[paths.Text()] = items(positions, file)
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(found); err != nil {
		panic(err)
	}
}
