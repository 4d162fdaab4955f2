-- SPDX-License-Identifier: GPL-2.0 OR MIT
-- A Wireshark dissector for rdgram's wire version 1, over UDP and over RoCE or
-- InfiniBand datagrams. It finds packets on any port by their header. A GSO or
-- GRO buffer that was captured whole shows as the packets that it holds.

local rdgram = Proto("rdgram", "rdgram Reliable Datagrams")

local VERSION, HEADER, HANDSHAKE, PROOF = 1, 16, 56, 64
local FRAMES, HELLO, CHALLENGE, CONFIRM, REFUSE, RESET, PATH = 1, 2, 3, 5, 6, 7, 8
local ENVELOPE, PART, TAG, IMM = 0x01, 0x02, 0x04, 0x08
local WRITE, READ, ATOMIC = 2, 3, 4

local packet_names = {
	"FRAMES", "HELLO", "CHALLENGE", "WELCOME", "CONFIRM", "REFUSE", "RESET", "PATH",
}
local frame_names = {
	[0] = "PAD", "ACK", "DATA", "STATUS", "ABORT", "CLOSE", "SKIP", "DRAIN", "ADDRESSES",
}
local refusals = { "wire version", "key", "busy", "unknown conversation", "draining" }
local number_fields = {
	[HELLO] = "name", [CHALLENGE] = "name", [REFUSE] = "refusal", [PATH] = "path.id",
}
local stalls = { [0] = "none", "no receive", "no acknowledgements", "no memory", "page fault" }
local kinds = { [0] = "message", "placed message", "write", "read", "atomic" }
local atomics = {
	"load", "swap", "compare and swap", "add", "and", "or", "xor", "minimum", "maximum",
	"unsigned minimum", "unsigned maximum",
}
local denials = { [0] = "none", "key", "rights", "range", "alignment", "page fault" }

local f = {}

local function field(kind, name, ...)
	f[name] = ProtoField[kind]("rdgram." .. name, ...)
end

field("uint8", "version", "Version")
field("uint8", "type", "Type", base.DEC, packet_names, 0x0f)
field("bool", "numbered", "Numbered", 8, nil, 0x10)
field("bool", "ack_now", "Acknowledge now", 8, nil, 0x20)
field("bool", "early", "May precede its CONFIRM", 8, nil, 0x40)
field("uint16", "length", "Length")
field("uint32", "number", "Packet number")
field("uint32", "refusal", "Refusal", base.DEC, refusals)
field("uint32", "name", "Low half of the wanted endpoint's id", base.HEX)
field("uint64", "conversation", "Conversation", base.HEX)
field("uint64", "handshake.cid", "Sender's half of the conversation", base.HEX)
field("uint64", "handshake.id", "Sender's endpoint id", base.HEX)
field("uint64", "handshake.cookie", "Cookie", base.HEX)
field("uint32", "handshake.features", "Features", base.HEX)
field("bool", "handshake.drain", "Knows DRAIN", 32, nil, 0x01)
field("bool", "handshake.ask", "Knows an ABORT that asks", 32, nil, 0x02)
field("bool", "handshake.shared", "Shares its port", 32, nil, 0x04)
field("bool", "handshake.regions", "Knows regions", 32, nil, 0x08)
field("bool", "handshake.paths", "Knows paths", 32, nil, 0x10)
field("uint32", "handshake.mtu", "MTU")
field("uint64", "handshake.mac", "MAC", base.HEX)
field("uint32", "path.id", "Path", base.HEX)
field("uint32", "path.flow", "Flow", base.DEC, nil, 0x0f)
field("bytes", "path.challenge", "Challenge")
field("bytes", "path.answer", "Answer")
field("uint16", "path.entropy", "Entropy", base.HEX)
field("uint32", "path.mtu", "MTU")
field("uint64", "path.mac", "MAC", base.HEX)
field("uint8", "frame", "Frame", base.DEC, frame_names)
field("uint64", "seq", "Message")
field("bool", "reply", "Is the reply to that request", 8, nil, 0x80)
field("uint8", "ack.ranges", "Ranges")
field("uint8", "ack.stall", "Stall", base.DEC, stalls)
field("bool", "ack.recall", "Skip unused credit", 8, nil, 0x01)
field("bool", "ack.hold", "Send envelopes alone", 8, nil, 0x02)
field("uint32", "ack.delay", "Delay in microseconds")
field("uint32", "ack.ce_count", "Congestion marks")
field("uint64", "ack.accepted", "Accepted below")
field("uint64", "ack.credit", "Credit below")
field("uint32", "ack.last", "Last packet of the range")
field("uint32", "ack.count", "Packets in the range")
field("bool", "data.envelope", "Has the envelope", 8, nil, ENVELOPE)
field("bool", "data.part", "Is a part", 8, nil, PART)
field("uint8", "data.kind", "Kind", base.DEC, kinds, 0xf0)
field("uint16", "data.length", "Payload length")
field("uint64", "data.offset", "Offset")
field("uint64", "data.total", "Message length")
field("uint64", "data.tag", "Tag", base.HEX)
field("uint64", "data.imm", "Immediate data", base.HEX)
field("uint64", "region.key", "Key", base.HEX)
field("uint64", "region.offset", "Offset in the region")
field("uint64", "region.length", "Length to read")
field("bool", "atomic.big_endian", "Words are big-endian", 8, nil, 0x02)
field("bool", "atomic.fetch", "Wants results", 8, nil, 0x01)
field("uint16", "atomic.count", "Words")
field("uint8", "atomic.width", "Width")
field("uint8", "atomic.op", "Operation", base.DEC, atomics)
field("bytes", "data.payload", "Payload")
field("bool", "status.resend", "Send the unasked part again", 8, nil, 0x01)
field("bool", "status.final", "Never to be accepted", 8, nil, 0x02)
field("bool", "status.begun", "May have had some effect", 8, nil, 0x04)
field("uint8", "status.denial", "Denial", base.DEC, denials)
field("uint64", "status.next", "Next open message")
field("uint64", "status.grant", "Granted bytes")
field("bool", "abort.ask", "Only asks", 8, nil, 0x01)
field("bool", "close.died", "The process died", 8, nil, 0x01)
field("bool", "addresses.first_gone", "The handshake's address is gone", 8, nil, 0x01)
field("uint8", "addresses.count", "Addresses")
field("uint32", "addresses.version", "Version of the list")
field("uint8", "address.link", "Link", base.DEC, { "udp", "rdma" })
field("uint16", "address.port", "Port")
field("uint16", "address.id", "Address id")
field("ipv4", "address.ipv4", "Address")
field("ipv6", "address.ipv6", "Address")
rdgram.fields = f

local malformed = ProtoExpert.new("rdgram.malformed", "Malformed rdgram packet",
				  expert.group.MALFORMED, expert.severity.ERROR)
local other_version = ProtoExpert.new("rdgram.other_version", "Another wire version",
				      expert.group.UNDECODED, expert.severity.WARN)
rdgram.experts = { malformed, other_version }

local function has(flags, flag)
	return flags % (2 * flag) >= flag
end

-- A reply has its request's number, with the top bit set.
local function is_reply(seq)
	return has(seq:range(0, 1):uint(), 0x80)
end

-- Each row of a layout is a field's name, its offset and its size.
local function add(tree, bytes, layout)
	for _, row in ipairs(layout) do
		local range = bytes:range(row[2], row[3])

		if row[1] == "seq" and is_reply(range) then
			tree:add(f.seq, range, range:uint64() - UInt64(0, 0x80000000))
			tree:add(f.reply, range:range(0, 1))
		else
			tree:add(f[row[1]], range)
		end
	end
end

-- A frame's parser gets the rest of the packet. It returns the frame's size and
-- its layout, and may return a size that does not fit, and a closer name.
local function parse_ack(rest)
	local ranges = rest:len() > 1 and rest:range(1, 1):uint() or 0
	local layout = {
		{ "ack.ranges", 1, 1 }, { "ack.stall", 2, 1 }, { "ack.recall", 3, 1 },
		{ "ack.hold", 3, 1 },
		{ "ack.delay", 4, 4 }, { "ack.ce_count", 8, 4 },
		{ "ack.accepted", 12, 8 }, { "ack.credit", 20, 8 },
	}

	for i = 0, ranges - 1 do
		layout[#layout + 1] = { "ack.last", 28 + 8 * i, 4 }
		layout[#layout + 1] = { "ack.count", 32 + 8 * i, 4 }
	end
	return 28 + 8 * ranges, layout
end

-- Within its immediate data.
local atomic_layout = {
	{ "atomic.big_endian", 3, 1 }, { "atomic.fetch", 3, 1 }, { "atomic.count", 4, 2 },
	{ "atomic.width", 6, 1 }, { "atomic.op", 7, 1 },
}

local function parse_data(rest)
	local size = 12
	local layout = {
		{ "data.envelope", 1, 1 }, { "data.part", 1, 1 }, { "data.kind", 1, 1 },
		{ "data.length", 2, 2 }, { "seq", 4, 8 },
	}

	if rest:len() < size then
		return size
	end
	local flags, payload = rest:range(1, 1):uint(), rest:range(2, 2):uint()
	local kind = math.floor(flags / 16)
	local function optional(present, name, length)
		if present then
			layout[#layout + 1] = { name, size, length }
			size = size + length
		end
	end

	optional(has(flags, PART), "data.offset", 8)
	optional(has(flags, PART) and has(flags, ENVELOPE), "data.total", 8)
	optional(has(flags, TAG), kind >= WRITE and "region.key" or "data.tag", 8)
	if kind == ATOMIC and has(flags, IMM) then
		for _, row in ipairs(atomic_layout) do
			layout[#layout + 1] = { row[1], size + row[2], row[3] }
		end
	end
	optional(has(flags, IMM), kind == READ and "region.length" or "data.imm", 8)
	optional(kind >= WRITE, "region.offset", 8)
	optional(payload > 0, "data.payload", payload)
	if is_reply(rest:range(4, 8)) then
		return size, layout, "REPLY"
	end
	return size, layout, kind >= WRITE and kinds[kind] and kinds[kind]:upper()
end

local function parse_addresses(rest)
	local size = 8 + 24 * (rest:len() > 2 and rest:range(2, 1):uint() or 0)
	local layout = {
		{ "addresses.first_gone", 1, 1 }, { "addresses.count", 2, 1 },
		{ "addresses.version", 4, 4 },
	}

	for at = 8, math.min(size, rest:len()) - 24, 24 do
		layout[#layout + 1] = { "address.link", at, 1 }
		layout[#layout + 1] = { "address.port", at + 2, 2 }
		layout[#layout + 1] = { "address.id", at + 4, 2 }
		layout[#layout + 1] = rest:range(at + 1, 1):uint() == 4 and
				      { "address.ipv4", at + 8, 4 } or { "address.ipv6", at + 8, 16 }
	end
	return size, layout
end

local function fixed(size, layout)
	return function() return size, layout end
end

local parsers = {
	PAD = function(rest) return rest:len(), {} end,
	ACK = parse_ack,
	DATA = parse_data,
	ADDRESSES = parse_addresses,
	STATUS = fixed(28, {
		{ "status.resend", 1, 1 }, { "status.final", 1, 1 }, { "status.begun", 1, 1 },
		{ "status.denial", 2, 1 }, { "seq", 4, 8 },
		{ "status.next", 12, 8 }, { "status.grant", 20, 8 },
	}),
	ABORT = fixed(12, { { "abort.ask", 1, 1 }, { "seq", 4, 8 } }),
	DRAIN = fixed(12, { { "seq", 4, 8 } }),
	SKIP = fixed(12, { { "seq", 4, 8 } }),
	CLOSE = fixed(12, { { "close.died", 1, 1 }, { "seq", 4, 8 } }),
}

-- @cut says that the capture has only the start of the packet.
local function dissect_frames(packet, tree, note, cut)
	local at = HEADER

	while at < packet:len() do
		local rest = packet:range(at, packet:len() - at)
		local name = frame_names[rest:range(0, 1):uint()]

		if not name then
			tree:add_tvb_expert_info(malformed, rest, "Unknown frame type")
			return
		end
		local size, layout, closer = parsers[name](rest)

		note(closer or name)
		if size > rest:len() then
			if not cut then
				tree:add_tvb_expert_info(malformed, rest, name .. " overruns the packet")
			end
			return
		end
		add(tree:add(f.frame, rest:range(0, 1)):set_len(size), rest, layout)
		at = at + size
	end
end

local function dissect_proof(packet, tree, note)
	local parts = {}

	add(tree, packet, { { "path.flow", 4, 4 } })
	for i, part in ipairs({ "challenge", "answer" }) do
		if packet:range(16 * i, 8):uint64() ~= UInt64(0) then
			add(tree, packet, { { "path." .. part, 16 * i, 16 } })
			parts[#parts + 1] = part
		end
	end
	add(tree, packet, { { "path.entropy", 48, 2 }, { "path.mtu", 52, 4 }, { "path.mac", 56, 8 } })
	note("PATH (" .. table.concat(parts, ", ") .. ")")
end

local function dissect_packet(packet, root, note, cut)
	local tree = root:add(rdgram, packet)
	local flags = packet:range(1, 1):uint()
	local kind = flags % 16

	add(tree, packet, {
		{ "version", 0, 1 }, { "type", 1, 1 }, { "numbered", 1, 1 }, { "ack_now", 1, 1 },
		{ "early", 1, 1 }, { "length", 2, 2 }, { number_fields[kind] or "number", 4, 4 },
		{ "conversation", 8, 8 },
	})
	tree:append_text(", " .. (packet_names[kind] or "unknown type"))
	if kind == REFUSE then
		note("REFUSE (" .. (refusals[packet:range(4, 4):uint()] or "unknown") .. ")")
	elseif packet:range(0, 1):uint() ~= VERSION then
		tree:add_proto_expert_info(other_version)
	elseif kind == FRAMES then
		dissect_frames(packet, tree, note, cut)
	elseif kind == RESET then
		note("RESET")
	elseif kind == PATH and packet:len() >= PROOF then
		dissect_proof(packet, tree, note)
	elseif kind >= HELLO and kind <= CONFIRM and packet:len() >= HANDSHAKE then
		note(packet_names[kind])
		add(tree, packet, {
			{ "handshake.cid", 16, 8 }, { "handshake.id", 24, 8 },
			{ "handshake.cookie", 32, 8 }, { "handshake.features", 40, 4 },
			{ "handshake.drain", 40, 4 }, { "handshake.ask", 40, 4 },
			{ "handshake.shared", 40, 4 }, { "handshake.regions", 40, 4 },
			{ "handshake.paths", 40, 4 },
			{ "handshake.mtu", 44, 4 }, { "handshake.mac", 48, 8 },
		})
	elseif not cut then
		tree:add_proto_expert_info(malformed, "Unknown type, or a short packet")
	end
end

-- The Info column: each name once, in order, with its count.
local function summary()
	local names, counts = {}, {}
	local function note(name)
		if not counts[name] then
			names[#names + 1] = name
		end
		counts[name] = (counts[name] or 0) + 1
	end
	local function text()
		for i, name in ipairs(names) do
			names[i] = counts[name] > 1 and name .. " x" .. counts[name] or name
		end
		return table.concat(names, ", ")
	end

	return note, text
end

-- Up to three bytes can follow the last packet: an RDMA payload is padded to a word.
local function dissect(tvb, pinfo, tree)
	local captured, total, at = tvb:len(), tvb:reported_len(), 0
	local note, text = summary()

	pinfo.cols.protocol = "rdgram"
	while at + HEADER <= captured do
		local size = tvb(at + 2, 2):uint()

		if size < HEADER or at + size > total then
			break
		end
		dissect_packet(tvb(at, math.min(size, captured - at)), tree, note, at + size > captured)
		at = at + size
	end
	if captured == total and total - at > 3 then
		tree:add(rdgram, tvb(at)):add_proto_expert_info(malformed, "Wrong packet length")
	end
	pinfo.cols.info = text()
	return captured
end

local function recognise(tvb, pinfo, tree)
	if tvb:len() < HEADER or tvb(0, 1):uint() ~= VERSION then
		return false
	end
	local flags, size = tvb(1, 1):uint(), tvb(2, 2):uint()
	local left = tvb:reported_len() - size

	if flags >= 0x80 or not packet_names[flags % 16] or size < HEADER or left < 0 then
		return false
	end
	-- In a buffer of several, the next has a header too.
	if left > 3 and (left < HEADER or (size + HEADER <= tvb:len() and
					   (tvb(size, 1):uint() ~= VERSION or
					    tvb(size + 2, 2):uint() > math.min(size, left)))) then
		return false
	end
	dissect(tvb, pinfo, tree)
	return true
end

rdgram.dissector = dissect
rdgram:register_heuristic("udp", recognise)
rdgram:register_heuristic("infiniband.payload", recognise)
DissectorTable.get("udp.port"):add_for_decode_as(rdgram)
