//go:build integration

package dashboard

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of each page of the dashboard")

// browser is one tab. It waits for what it expects, and never for a length of time.
type browser struct {
	*testing.T
	tab context.Context
}

const browserPatience = time.Minute

// newBrowser fails the test at any exception, and at anything that the content security policy stops.
func newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(os.Getenv("CHROMIUM")),
		chromedp.StartTimeout(browserPatience))
	allocator, end := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(allocator)
	messages := chromedp.Console(tab)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			// A refusal by the API is logged as the network's.
			if message.Source != "network" || !strings.Contains(message.URL, "/api/v1/") {
				t.Errorf("the browser says: %s (%s)", message, message.URL)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); end(); <-done })
	return &browser{t, tab}
}

func (b *browser) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func act[T any](b *browser, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, browserPatience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	b.check(err)
	return result
}

func (b *browser) text() string {
	return strings.Join(
		strings.Fields(act(b, chromedp.Evaluate[string](`document.querySelector('main')?.innerText ?? ''`))),
		" ",
	)
}

func (b *browser) until(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(browserPatience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%s never had %s; it shows: %s", act(b, chromedp.Location()), what, b.text())
		}
	}
}

// shows waits until the page of the current address has been drawn, with all of some texts.
func (b *browser) shows(texts ...string) {
	b.Helper()
	b.until("been drawn", func() bool {
		return act(b, chromedp.Evaluate[bool](`document.getElementById('content')?.dataset.address === location.hash`))
	})
	for _, text := range texts {
		b.until(fmt.Sprintf("%q", text), func() bool { return strings.Contains(b.text(), text) })
	}
}

func (b *browser) lacks(text string) {
	b.Helper()
	if strings.Contains(b.text(), text) {
		b.Errorf("%s shows %q: %s", act(b, chromedp.Location()), text, b.text())
	}
}

func (b *browser) open(page string) {
	act(b, chromedp.Evaluate[string](fmt.Sprintf("location.hash = %q", "#/"+page)))
}

// click finds its target and clicks it in one step, so that no refresh comes between.
func (b *browser) click(text string) {
	b.Helper()
	if !act(b, chromedp.Evaluate[bool](fmt.Sprintf(
		`(target => (target?.click(), !!target))(
			[...document.querySelectorAll('a, button')].find(e => e.textContent === %q))`,
		text,
	))) {
		b.Fatalf("there is no %q to click in: %s", text, b.text())
	}
}

// fits checks that the page needs no scrolling sideways, on a desktop and on a phone.
func (b *browser) fits(name string) {
	b.Helper()
	for _, width := range []int64{390, 1360} {
		act(b, chromedp.EmulateViewport(width, 900))
		if needs := act(b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)); needs > width {
			b.Errorf("%s is %d pixels wide in a window of %d", name, needs, width)
		}
		if *screenshots != "" {
			b.check(
				os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)),
					act(b, chromedp.FullScreenshot(100)), 0o666),
			)
		}
	}
}

// press holds the mouse down on an element. Unlike click, that takes the focus from a field.
func (b *browser) press(selector string) (release func()) {
	b.Helper()
	at := act(b, chromedp.Evaluate[[]float64](fmt.Sprintf(`{
		const target = document.querySelector(%q);
		target.scrollIntoView({block: 'center'});
		const box = target.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector)))
	leftOnce := []chromedp.MouseOption{chromedp.ButtonLeft, chromedp.ClickCount(1)}
	act(b, chromedp.MouseEvent(chromedp.MousePressed, at[0], at[1], leftOnce...))
	return func() { act(b, chromedp.MouseEvent(chromedp.MouseReleased, at[0], at[1], leftOnce...)) }
}

// keepDownloads has the page keep each file for downloaded, and not save it.
func (b *browser) keepDownloads() {
	act(b, chromedp.Evaluate[bool](`{
		let file;
		URL.createObjectURL = (blob) => (file = blob, '');
		const click = HTMLAnchorElement.prototype.click;
		HTMLAnchorElement.prototype.click = async function () {
			if (!this.download) return click.call(this);
			const text = new TextDecoder('utf-8', {ignoreBOM: true}).decode(await file.arrayBuffer());
			window.downloaded = [this.download, text];
		};
		true;
	}`))
}

func (b *browser) downloaded() (name, text string) {
	b.Helper()
	var file []string
	b.until("a file", func() bool {
		file = act(b, chromedp.Evaluate[[]string](`window.downloaded ?? []`))
		return len(file) > 0
	})
	return file[0], file[1]
}
