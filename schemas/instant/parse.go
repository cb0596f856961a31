// Package instant reads the spellings of a point in time, to the nanosecond.
package instant

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"tallyline/schemas/decimal"
)

// The ways in which Parser.Parse fails.
var (
	ErrUnreadable = errors.New(
		"is not a time that Tallyline knows; use RFC 3339 or epoch numbers, or set input.timeLayout",
	)
	ErrAmbiguous = errors.New(`does not say which is the day and which the month; ` +
		`set input.timeLayout, such as "1/2/2006 15:04" or "2/1/2006 15:04"`)
	ErrTooEarly = errors.New("is before the year 2000")
	ErrTooLate  = errors.New("is too far in the future")

	errSpreadsheetDay = fmt.Errorf(
		"%w as epoch seconds; if it is a spreadsheet's day number, format that column as a date",
		ErrTooEarly,
	)
)

// Parser reads times as Unix nanoseconds. It is not safe for concurrent use.
type Parser struct {
	Zone   *time.Location // of times that name none
	Layout string         // a Go layout tried first; optional

	// Neighbouring records mostly share their day and their spelling.
	dayText    [len(time.DateOnly)]byte
	dayStart   int64
	lastLayout string
}

// Parse reads RFC 3339 and its near relatives, spelled-out months and epoch numbers.
func (p *Parser) Parse(text []byte) (int64, error) {
	if p.Layout != "" {
		if t, err := p.parseLocal(p.Layout, string(text)); err == nil {
			return p.checkedZone(t)
		}
	}
	if nanos, ok := p.parseUTC(text); ok {
		return nanos, nil
	}
	if number, err := decimal.Parse(text); err == nil {
		return fromEpoch(number)
	}
	return p.parseSpelled(strings.ToUpper(string(bytes.TrimSpace(text))))
}

// parseUTC is the short way through 2006-01-02T15:04:05.999Z, the form of nearly all traffic.
func (p *Parser) parseUTC(text []byte) (int64, bool) {
	const length = len(time.DateTime)
	if last := len(text) - 1; last >= length && text[last] == 'Z' {
		text = text[:last]
	} else if p.Zone != time.UTC {
		return 0, false
	}
	if len(text) < length || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	if day := [len(p.dayText)]byte(text); day != p.dayText || p.dayStart == 0 {
		t, err := time.Parse(time.DateOnly, string(day[:]))
		if err != nil || t.Before(earliest) || !t.Before(latest) {
			return 0, false
		}
		p.dayText, p.dayStart = day, t.UnixNano()
	}
	hour := twoDigits(text[11:])
	minute := twoDigits(text[14:])
	second := twoDigits(text[17:])
	fraction := text[length:]
	badFraction := len(fraction) == 1 || len(fraction) > 10 || len(fraction) > 0 && fraction[0] != '.'
	if hour > 23 || minute > 59 || second > 59 || badFraction {
		return 0, false
	}
	var nanos int64
	for i := 1; i < len(fraction); i++ {
		digit := fraction[i] - '0'
		if digit > 9 {
			return 0, false
		}
		nanos += int64(digit) * digitNanos[i]
	}
	return p.dayStart + (hour*3600+minute*60+second)*int64(time.Second) + nanos, true
}

// twoDigits returns at least 100 for anything else.
func twoDigits(text []byte) int64 {
	if tens, ones := text[0]-'0', text[1]-'0'; tens <= 9 && ones <= 9 {
		return int64(tens*10 + ones)
	}
	return 100
}

var digitNanos = [...]int64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// fromEpoch tells the unit from the size: each unit's range of plausible years is a thousand
// times that of the one before, so none overlaps another.
func fromEpoch(number decimal.Decimal) (int64, error) {
	if number.Negative() {
		return 0, ErrTooEarly
	}
	whole, fraction, ok := number.Split()
	if !ok {
		return 0, ErrTooLate
	}
	const sheetDay2000, sheetDay2100 = 36526, 73051
	if sheetDay2000 <= whole && whole < sheetDay2100 {
		return 0, errSpreadsheetDay
	}
	unit := int64(time.Second)
	for ceiling := int64(1e11); whole >= ceiling && unit > 1; ceiling *= 1000 {
		unit /= 1000
	}
	if whole >= math.MaxInt64/unit {
		return 0, ErrTooLate
	}
	return checked(time.Unix(0, whole*unit+fraction/(1e18/unit)))
}

var (
	layouts = func() []string {
		var all []string
		dates := []string{
			"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2-Jan-2006", "2/Jan/2006", "2 January 2006",
			"Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "January 2 2006",
			"Mon, 2 Jan 2006", "Monday, January 2, 2006",
		}
		for _, date := range dates {
			clocks := []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", ""}
			for _, clock := range clocks {
				for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
					all = append(all, date+clock+zone)
				}
			}
		}
		return append(all, "20060102T150405Z0700", "20060102T150405")
	}()
	dayAndMonthFirst = regexp.MustCompile(`^\d{1,2}[-/. ]+\d{1,2}[-/. ]+\d{2,4}\b`)
	hasYear          = regexp.MustCompile(`\d{4}`)
)

func (p *Parser) parseSpelled(text string) (int64, error) {
	const longestSpelling = 80
	parse := func(layout string) (time.Time, error) {
		if strings.HasSuffix(layout, " UTC") || strings.HasSuffix(layout, " GMT") {
			return time.Parse(layout, text)
		}
		return p.parseLocal(layout, text)
	}
	if t, err := parse(p.lastLayout); err == nil && p.lastLayout != "" && len(text) <= longestSpelling {
		return checked(t)
	}
	if len(text) <= longestSpelling && hasYear.MatchString(text) && !dayAndMonthFirst.MatchString(text) {
		for _, layout := range layouts {
			if t, err := parse(layout); err == nil {
				p.lastLayout = layout
				return checked(t)
			}
		}
	}
	switch {
	case p.Layout != "":
		return 0, fmt.Errorf("does not match input.timeLayout %q", p.Layout)
	case dayAndMonthFirst.MatchString(text):
		return 0, ErrAmbiguous
	}
	return 0, ErrUnreadable
}

// parseLocal reads a time that daylight saving skips as a clock would show it that was not yet put forward.
// Go may read it as an hour earlier, which for a skipped midnight is in the day before.
func (p *Parser) parseLocal(layout, text string) (time.Time, error) {
	t, err := time.ParseInLocation(layout, text, p.Zone)
	if _, end := t.ZoneBounds(); err != nil || end.IsZero() || end.Sub(t) > 24*time.Hour {
		return t, err
	}
	if clock, _ := time.ParseInLocation(
		layout,
		text,
		time.UTC,
	); clock.Location() == time.UTC { // so the text names no zone
		_, offset := t.Zone()
		t = t.Add(max(0, clock.Sub(t)-time.Duration(offset)*time.Second))
	}
	return t, nil
}

// checkedZone refuses a zone abbreviation that the parser's zone does not define, and GMT+2: Go
// would read their clocks as UTC.
func (p *Parser) checkedZone(t time.Time) (int64, error) {
	name, offset := t.Zone()
	if offset != 0 && strings.HasPrefix(name, "GMT") {
		return 0, fmt.Errorf("names the zone %s; write its offset like +02:00", name)
	}
	if offset == 0 && t.Location() != p.Zone && name != "" && name != "UTC" && name != "GMT" {
		return 0, fmt.Errorf("names the zone %s; set input.timezone to a place that uses it", name)
	}
	return checked(t)
}

var (
	earliest = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

func checked(t time.Time) (int64, error) {
	switch {
	case t.Before(earliest):
		return 0, ErrTooEarly
	case t.After(latest):
		return 0, ErrTooLate
	}
	return t.UnixNano(), nil
}

// Format spells Unix nanoseconds in RFC 3339, in UTC.
func Format(nanos int64) string { return time.Unix(0, nanos).UTC().Format(time.RFC3339Nano) }
