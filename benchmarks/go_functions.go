// Prints the path, the name and a hash of the tokens of each function below a folder, by Go's own parser and scanner.
package main

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"strings"
)

// The scanner skips comments. Semicolons and trailing commas depend on where the lines break, so they are left out.
func hash(source []byte) [32]byte {
	var reader scanner.Scanner
	reader.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	var tokens []string
	for _, kind, text := reader.Scan(); kind != token.EOF; _, kind, text = reader.Scan() {
		closes := kind == token.RPAREN || kind == token.RBRACE || kind == token.RBRACK
		if closes && tokens[len(tokens)-1] == "," {
			tokens = tokens[:len(tokens)-1]
		}
		if kind != token.SEMICOLON {
			tokens = append(tokens, kind.String()+text)
		}
	}
	return sha256.Sum256([]byte(strings.Join(tokens, "\x00")))
}

func main() {
	tree := os.DirFS(os.Args[1])
	fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, _ error) error {
		if !strings.HasSuffix(path, ".go") {
			return nil
		}
		source, _ := fs.ReadFile(tree, path)
		file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
		if err != nil {
			return nil
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				name := function.Name.Name
				if function.Recv != nil {
					owner, _, _ := strings.Cut(types.ExprString(function.Recv.List[0].Type), "[")
					name = strings.TrimPrefix(owner, "*") + "." + name
				}
				fmt.Printf("%s\t%s\t%x\n", path, name, hash(source[function.Pos()-1:function.End()-1]))
			}
		}
		return nil
	})
}
