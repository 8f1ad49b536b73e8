// Package links follows the links between Markdown pages and other files. It does not look at the web.
package links

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Follow returns some files and all that their links lead to, however far, in order.
// A link to a folder leads to all that is in it. The error names each link whose file or heading is missing.
func Follow(files fs.FS, paths []string) ([]string, error) {
	pages := map[string]page{}
	var reach func(name string) error
	var dead []error
	reach = func(name string) error {
		return fs.WalkDir(files, name, func(name string, entry fs.DirEntry, err error) error {
			if _, seen := pages[name]; err != nil || seen || entry.IsDir() {
				return err
			}
			if pages[name], err = read(files, name); err != nil {
				return err
			}
			for _, link := range pages[name].links {
				target := name
				if link.Path != "" {
					target = path.Join(path.Dir(name), link.Path)
				}
				if err := reach(target); err != nil {
					dead = append(dead, fmt.Errorf("%s links to %s: there is no such file", name, link))
				} else if isPage(target) && link.Fragment != "" && !pages[target].anchors[link.Fragment] {
					dead = append(dead, fmt.Errorf("%s links to %s: there is no such heading", name, link))
				}
			}
			return nil
		})
	}
	for _, name := range paths {
		if err := reach(name); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(pages)), errors.Join(dead...)
}

type page struct {
	links   []*url.URL
	anchors map[string]bool
}

func isPage(name string) bool { return path.Ext(name) == ".md" }

func read(files fs.FS, name string) (page, error) {
	if !isPage(name) {
		return page{}, nil
	}
	source, err := fs.ReadFile(files, name)
	if err != nil {
		return page{}, err
	}
	p := page{anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			p.addHeading(plainText(node, source))
		case *ast.Link:
			return ast.WalkContinue, p.addLink(node.Destination)
		case *ast.Image:
			return ast.WalkContinue, p.addLink(node.Destination)
		}
		return ast.WalkContinue, nil
	})
	return p, err
}

func (p *page) addLink(destination []byte) error {
	link, err := url.Parse(string(destination))
	if err == nil && !link.IsAbs() {
		p.links = append(p.links, link)
	}
	return err
}

var punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)

// addHeading names an anchor as GitHub does.
func (p *page) addHeading(heading string) {
	stem := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := stem
	for repeat := 1; p.anchors[anchor]; repeat++ {
		anchor = fmt.Sprintf("%s-%d", stem, repeat)
	}
	p.anchors[anchor] = true
}

func plainText(node ast.Node, source []byte) (plain string) {
	if leaf, isText := node.(*ast.Text); isText {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		plain += plainText(child, source)
	}
	return plain
}
