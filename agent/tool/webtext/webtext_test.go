package webtext

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func text(page string) string {
	return string(Convert([]byte(page), &url.URL{Scheme: "http", Host: "h", Path: "/d/page"}))
}

func TestConvert(t *testing.T) {
	for _, c := range []struct{ name, page, want string }{
		{"headings", "<title>T</title><h2>A <i>b</i><a class=headerlink href=#a>¶</a></h2><p>one\n two&nbsp;&amp;<p>x<br>y", "T\n\n## A b\n\none two &\n\nx\ny"},
		{"links", `<a href=../x>a</a>, <a href=#top>b</a> <a href=y></a><a href="javascript:f()">c</a>`, "[a](http://h/x), b c"},
		{"a target is given once", `<a href=x></a><a href=x>a</a> <a href=x>b</a>`, "[a](http://h/d/x) b"},
		{"base", `<base href=/e/><a href=x><code>f</code> </a>.`, "[`f`](http://h/e/x) ."},
		{"images", `<img src=i.png alt=Plan> <img src="data:,x" alt=B><img src=c.png>`, "![Plan](http://h/d/i.png) B"},
		{"lists", "<ol start=3><li><p>a</p><ul><li>b<li></ul><li>c</ol>d", "3. a\n   - b\n4. c\nd"},
		{"definitions", "<dl><dt>-v<dd>Loud.<dt>-q<dd>Quiet.</dl>", "-v\n  Loud.\n-q\n  Quiet."},
		{"quote", "a<blockquote>b<br>c</blockquote>", "a\n\n> b\n> c"},
		{"code", "<pre><code>\nif a &lt; b {\n\t<a href=x>f</a>()\n}\n</code></pre>x<sup>2</sup>", "```\nif a < b {\n\tf()\n}\n```\n\nx^2"},
		{"a fence in code", "<pre>```</pre>", "````\n```\n````"},
		{"table", "<table><tr><th>a<th>b<tr><td><p>1|2</p><td></table>", "| a | b |\n| --- | --- |\n| 1\\|2 | |"},
		{"a table that arranges the page", "a<table><tr><td><h1>T</h1><ul><li>x<li>y</ul><table><tr><td>1</table><td>side</table>", "a\n\n# T\n\n- x\n- y\n\n| 1 |\n| --- |\n\nside"},
		{"code in a cell", "<table><tr><th>a<th>b<tr><td>1<td><pre>x\ny</pre><tr><td>2<td>3</table>", "| a | b |\n| --- | --- |\n| 1 |\n\n```\nx\ny\n```\n\n| 2 | 3 |"},
		{"a tab that is not on top", "a<div role=tabpanel hidden>b</div>", "a\nb"},
		{"only named like a menu", "a<div class=menu><a href=x>m</a></div><div id=menu><p>Soup</div><div class=mobile-nav><p>f</div>", "a\n\nSoup"},
		{"not text", "<style>p{}</style><script>a<b</script><svg><title>i</title><path/></svg><p hidden>h<p>x<!-- c -->", "x"},
		{"menus", `<nav><a href=x>m</a></nav><div role=navigation><div>n</div>o</div>x<footer>f</footer>`, "x"},
		{"a menu left open", "<nav>m<main>x", "x"},
		{"only a menu", "<title>T</title><nav>m</nav>", "T\n\nm"},
		{"a huge tag", `a <img src="data:` + strings.Repeat("x", 2*maxTag) + `">b<script>` + strings.Repeat("y", 2*maxTag) + "</script>c", "a bc"},
		{"deep", strings.Repeat("<div><b>", 5000) + "x<script>y</script>", "x"},
	} {
		if got := text(c.page); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestCharset(t *testing.T) {
	for page, want := range map[string]string{
		`<meta charset="KOI8-R">`: "koi8-r",
		`<meta http-equiv=Content-Type content="text/html; charset=latin1">`: "latin1",
		`<script charset=x></script>charset=y`:                               "",
	} {
		if got := Charset([]byte(page)); got != want {
			t.Errorf("%s: got %q", page, got)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add("<ul><li><a href=x><code>é</a></code><pre><li><td>x</ul></pre><table><td><h1><sup></table>")
	f.Add("<nav><dd><blockquote><main></nav><br/><a/>")
	f.Fuzz(func(t *testing.T, page string) {
		if got := text(page); utf8.ValidString(page) && !utf8.ValidString(got) {
			t.Errorf("invalid UTF-8 in %q", got)
		}
	})
}
