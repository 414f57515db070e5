package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"gomr/coordinator"
)

const (
	barWidth   = 24
	redrawTime = 100 * time.Millisecond
)

// bars is a progress bar for each gauge. What is written to it appears above them.
type bars struct {
	*mpb.Progress
	each []*mpb.Bar
}

// drawBars draws the latest progress on a terminal until close.
func drawBars(terminal io.Writer, gauges []gauge, latest func() *coordinator.Progress) *bars {
	b := &bars{Progress: mpb.New(mpb.WithOutput(terminal), mpb.WithRefreshRate(redrawTime), mpb.WithAutoRefresh())}
	for _, read := range gauges {
		style := mpb.BarStyle().Lbound("[").Filler("=").Tip(">").Padding(" ").Rbound("]").Build()
		// The bar asks for its progress when it is drawn, so that tasks never wait for it.
		filler := mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
			stats.Total, stats.Current = 100, int64(percent(read(latest()).PhaseProgress))
			stats.Completed = stats.Current == stats.Total
			return style.Fill(w, stats)
		})
		bar, err := b.Add(0, filler, mpb.BarWidth(barWidth),
			mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
				now := read(latest())
				return fmt.Sprintf("%s %3d%%", now.label, percent(now.PhaseProgress))
			})),
			mpb.AppendDecorators(decor.Any(func(stats decor.Statistics) string {
				// Decorators are served first, so this one leaves the bar its room.
				return runewidth.Truncate(read(latest()).detail, max(stats.AvailableWidth-barWidth-3, 1), "…")
			})))
		if err == nil { // else the terminal has gone
			b.each = append(b.each, bar)
		}
	}
	return b
}

// close erases the bars, and returns once all that was written is on the terminal.
func (b *bars) close() {
	for _, bar := range b.each {
		bar.Abort(true)
	}
	b.Wait()
}
