package headers

import (
	"slices"
	"strings"

	"modernc.org/cc/v4"
)

// exportedFunctions finds, by symbol, the functions that are declared and left to
// the library to define.
func exportedFunctions(ast *cc.AST, isOwn func(file, symbol string) bool) map[string]*cc.FunctionType {
	functions := map[string]*cc.FunctionType{}
	for unit := ast.TranslationUnit; unit != nil; unit = unit.TranslationUnit {
		declaration := unit.ExternalDeclaration.Declaration
		if declaration == nil {
			continue
		}
		for list := declaration.InitDeclaratorList; list != nil; list = list.InitDeclaratorList {
			declarator := list.InitDeclarator.Declarator
			function, isFunction := declarator.Type().(*cc.FunctionType)
			if !isFunction || declarator.IsTypename() || !isOwn(declarator.Position().Filename, symbolOf(list.InitDeclarator)) {
				continue
			}
			if !slices.ContainsFunc(ast.Scope.Nodes[declarator.Name()], isLocalDefinition) {
				functions[symbolOf(list.InitDeclarator)] = function
			}
		}
	}
	return functions
}

func isLocalDefinition(node cc.Node) bool {
	declarator, ok := node.(*cc.Declarator)
	return ok && (declarator.IsStatic() || declarator.IsFuncDef())
}

// symbolOf honours a label such as __asm__("open64").
func symbolOf(declared *cc.InitDeclarator) string {
	if declared.Asm == nil {
		return declared.Declarator.Name()
	}
	var label strings.Builder
	for _, token := range cc.NodeTokens(declared.Asm) {
		if token.Ch == rune(cc.STRINGLITERAL) {
			label.WriteString(strings.Trim(token.SrcStr(), `"`))
		}
	}
	return label.String()
}

func enumerators(ast *cc.AST) map[string]int64 {
	values := map[string]int64{}
	for name, nodes := range ast.Scope.Nodes {
		for _, node := range nodes {
			if enumerator, ok := node.(*cc.Enumerator); ok {
				values[name], _ = valueOf(enumerator)
			}
		}
	}
	return values
}

func valueOf(enumerator *cc.Enumerator) (int64, bool) {
	switch value := enumerator.Value().(type) {
	case cc.Int64Value:
		return int64(value), true
	case cc.UInt64Value:
		return int64(value), true
	}
	return 0, false
}
